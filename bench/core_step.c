/* Times the core's answer to the end of a trial, on a full machine with a long queue behind it.
 * Prints the seconds that each step took, one a line. */
#include "base/clock.h"
#include "core/core.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

enum { GPUS = 8, CPUS = 64, ACTIVE_MAX = 4 * GPUS, STEPS = 1000 };
#define GIB ((gint64)1 << 30)

static const char EXPERIMENT[] = "command: train\n"
                                 "minimize: loss\n"
                                 "parameters: {size: [0.25, 1, 4], x: 0.0..1.0}\n"
                                 "resources: {gpus: size, memory: 4G}\n"
                                 "search: random\n"
                                 "seed: 1\n"
                                 "budget: {trials: 1000000}\n";

typedef struct {
    Core *core;
    guint active[ACTIVE_MAX];
    guint n_active;
} Box;

/* Returns the seconds from the event to the last action. */
static double step(Box *box, Event event)
{
    double began_s = clock_steady_s();
    core_handle(box->core, (Moment){began_s, began_s}, &event);
    for (Action action; core_next_action(box->core, &action);) {
        if (action.kind != ACTION_START)
            continue;
        g_assert(box->n_active < ACTIVE_MAX);
        box->active[box->n_active++] = action.trial;
    }
    return clock_steady_s() - began_s;
}

/* The step, and then the news that the trials which it began are running. */
static double step_and_start(Box *box, Event event)
{
    guint first_new = box->n_active;
    double took_s = step(box, event);
    for (guint i = first_new; i < box->n_active; i++)
        step(box, (Event){EVENT_STARTED, .trial = box->active[i]});
    step(box, (Event){EVENT_COMMITTED, .is_settled = true});
    return took_s;
}

static double end_trial(Box *box, guint index, double loss)
{
    guint trial = box->active[index];
    box->active[index] = box->active[--box->n_active];
    Report report = {.readings = {{.reports = 1, .last = loss, .best = loss}}, .has_news = true};
    step_and_start(box, (Event){EVENT_REPORTED, trial, .report = &report});
    return step_and_start(
        box, (Event){EVENT_ENDED, trial, .outcome = &(Outcome){.kind = OUTCOME_EXITED}});
}

/* A run draws only a few points ahead, so a long queue has to come as it would from a resume. */
static void fill_queue(Core *core, const Spec *spec, guint count)
{
    g_autoptr(Searcher) searcher = searcher_new(spec);
    g_autofree double *point = g_new(double, spec->space.n_params);
    for (guint id = 1; id <= count && searcher_suggest(searcher, id, point); id++) {
        g_autoptr(TrialRecord) record = trial_record_new(id, &spec->space, point);
        core_restore(core, record, NULL);
        for (Action unneeded; core_next_action(core, &unneeded);)
            continue;
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: %s WAITING", argv[0]);
    guint waiting = (guint)strtoul(argv[1], NULL, 10);

    Machine machine = {CPUS, 512 * GIB, 512 * GIB, .n_gpus = GPUS};
    for (guint i = 0; i < GPUS; i++)
        machine.gpus[i] = (Gpu){.memory_total = 80 * GIB, .memory_free = 80 * GIB};
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) spec = spec_load(&(SpecSource){.path = "bench", .text = EXPERIMENT}, &error);
    if (!spec)
        errx(1, "%s", error->message);
    Offer offer = {spec_resources(spec), &machine, .gpus = GPU_BIT(GPUS) - 1};
    Sizing sizing;
    if (!sizing_decide(&sizing, spec, &offer, &error))
        errx(1, "%s", error->message);

    g_autoptr(Core) core = core_new(&sizing, 0);
    g_autoptr(GRand) luck = g_rand_new_with_seed(1);
    Box box = {.core = core};
    fill_queue(core, spec, waiting + ACTIVE_MAX + STEPS);
    step_and_start(&box, (Event){.kind = EVENT_TICK});
    for (guint i = 0; i < STEPS; i++) {
        if (box.n_active == 0 || core_status(core, 0).waiting < waiting)
            errx(1, "the machine is idle, or fewer than %u trials wait", waiting);
        guint index = g_rand_int_range(luck, 0, (int)box.n_active);
        printf("%.9f\n", end_trial(&box, index, g_rand_double(luck)));
    }
    return 0;
}
