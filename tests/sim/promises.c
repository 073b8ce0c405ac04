/* The four promises, judged from the world's own books rather than the core's. */
#include "world.h"

#include <math.h>
#include <string.h>

static const double ROUNDING_S = 1e-6, TURNS_WAITED_MAX = 8;

static bool is_same_point(const World *world, const TrialRecord *a, const TrialRecord *b)
{
    return space_same_point(&world->spec->space, a->point, b->point);
}

typedef struct {
    Amount pools[POOLS_MAX];
    GpuAmount on[GPUS_MAX];
    GpuSet gpus;
} Load;

/* In these worlds a share of a GPU is only ever the main process's, and a trial's only GPU. */
static void add_load(Load *load, const Process *process)
{
    const Needs *needs = &process->needs;
    Amount gpus = 0;
    for (const Bundle *at = needs->bundles; at < needs->bundles + needs->n_bundles; at++) {
        gpus += at->count * at->gpus;
        for (int pool = 0; pool < POOLS_MAX; pool++)
            load->pools[pool] += at->count * at->pools[pool];
    }
    g_assert_cmpint(gpu_set_count(process->gpus), ==, (gpus + AMOUNT_WHOLE - 1) / AMOUNT_WHOLE);
    load->gpus |= process->gpus;
    for (GpuSet held = process->gpus; held;) {
        GpuAmount *on = &load->on[gpu_set_pop(&held)];
        on->share += MIN(gpus, AMOUNT_WHOLE);
        on->memory += needs->bundles[0].gpu_memory;
    }
}

/* It never takes what is not free. */
void promises_check_start(const World *world, const Process *process)
{
    g_assert_false(g_hash_table_contains(world->processes, GUINT_TO_POINTER(process->trial)));
    g_assert_cmpuint(g_hash_table_size(world->processes), <, world->sizing.parallel);
    g_assert_false(process->gpus & (world->offer.drained | ~world->offer.gpus));

    Load load = {0};
    add_load(&load, process);
    GHashTableIter others;
    g_hash_table_iter_init(&others, world->processes);
    for (Process *other; g_hash_table_iter_next(&others, NULL, (void **)&other);)
        add_load(&load, other);

    const Resources *resources = spec_resources(world->spec);
    g_assert_cmpint(load.pools[POOL_CPUS], <=, world->machine.cpus * AMOUNT_WHOLE);
    g_assert_cmpint(load.pools[POOL_MEMORY], <=, world->machine.memory_free);
    for (guint pool = POOL_FIRST_CUSTOM; pool < resources->n_pools; pool++)
        g_assert_cmpint(load.pools[pool], <=, resources->capacity[pool]);
    if (resources->capacity_gpus >= 0)
        g_assert_cmpint(gpu_set_count(load.gpus), <=, resources->capacity_gpus);
    for (guint i = 0; i < world->machine.n_gpus; i++) {
        g_assert_cmpint(load.on[i].share, <=, AMOUNT_WHOLE);
        g_assert_cmpint(load.on[i].memory, <=, world->machine.gpus[i].memory_total);
        g_assert_true(!(process->gpus & GPU_BIT(i)) || world->seen.gpus[i].condition == GPU_FREE);
    }
}

static guint *reruns_owed(World *world, guint trial)
{
    g_array_set_size(world->reruns_owed, MAX(world->reruns_owed->len, trial));
    return &g_array_index(world->reruns_owed, guint, trial - 1);
}

void promises_allow_rerun(World *world, const TrialRecord *record)
{
    g_assert_true(record->state == TRIAL_FAILED || record->state == TRIAL_CANCELLED);
    *reruns_owed(world, record->id) += record->state == TRIAL_FAILED;
}

/* It loses nothing. */
void promises_check_commit(World *world, const TrialRecord *was, const TrialRecord *now)
{
    if (was) {
        g_assert_true(is_same_point(world, was, now) || world->spec->search == SEARCH_PBT);
        if (trial_state_is_spent(was->state) && was->state != now->state) {
            g_assert_true(was->state == TRIAL_FAILED && *reruns_owed(world, now->id) > 0);
            --*reruns_owed(world, now->id);
        }
    }
    if (now->state == TRIAL_DONE)
        g_assert_cmpuint(now->reports, ==, training_steps(world));
    if (now->state == TRIAL_DONE || now->state == TRIAL_PRUNED)
        g_assert_cmpfloat(now->scores[0], ==, training_loss(world, now));
    if (now->state == TRIAL_FAILED) {
        g_assert_nonnull(now->error);
        g_assert_cmpuint(now->failures, ==, world->spec->retries + 1);
    }
}

static void check_processes(const World *world, const CoreStatus *status)
{
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, world->processes);
    for (Process *process; g_hash_table_iter_next(&processes, NULL, (void **)&process);) {
        double limit_s = world->spec->trial_timeout_s;
        bool is_overdue = limit_s && process->has_started &&
                          world->now_s > process->started_s + limit_s + ROUNDING_S;
        if (is_overdue || status->ending != ENDING_NONE)
            g_assert_true(isfinite(process->killed_by_s));
    }
}

/* While the whole machine is the run's, the oldest waiting trial does not stay so for long. */
static void check_starvation(World *world, const CoreStatus *status)
{
    GTreeNode *first = g_tree_node_first(world->waiting);
    guint front = first ? GPOINTER_TO_UINT(g_tree_node_key(first)) : 0;
    bool is_calm = !world->is_disk_full && !world->offer.drained && status->ending == ENDING_NONE;
    for (guint i = 0; i < world->machine.n_gpus; i++)
        is_calm &= world->seen.gpus[i].condition == GPU_FREE;
    if (front != world->front || !front || !is_calm)
        world->front_since_s = world->now_s;
    world->front = front;
    double turn_s =
        1.5 * world->weather.attempt_s + world->spec->grace_s + 3 * world->weather.lag_s;
    g_assert_cmpfloat(world->now_s - fmax(world->front_since_s, world->changed_s), <,
                      TURNS_WAITED_MAX * turn_s);
}

/* It never waits in silence. */
void promises_check_step(World *world)
{
    const Spec *spec = world->spec;
    CoreStatus status = core_status(world->core, world->now_s);
    guint running = g_hash_table_size(world->processes);
    g_assert_cmpuint(status.active, ==, running);
    check_processes(world, &status);
    check_starvation(world, &status);

    g_assert_cmpfloat(status.spent + status.paused + running, <=, spec_trials_max(spec));
    g_autoptr(GArray) waits = core_waits(world->core, G_MAXUINT);
    guint explained = 0;
    for (const Wait *wait = (Wait *)waits->data; wait < (Wait *)waits->data + waits->len; wait++) {
        g_assert_true(*wait->reason && *wait->remedy);
        explained += wait->trial > 0;
        /* That reason is for the back of a long queue; at its front it would hide an idle slot. */
        g_assert_true(wait > (Wait *)waits->data || !strstr(wait->reason, "are ahead of it"));
    }
    g_assert_cmpuint(explained, ==, g_tree_nnodes(world->waiting) + status.paused);
    if (status.ending == ENDING_NONE && running == 0 && !world->is_suggesting)
        g_assert_cmpuint(waits->len, >, 0);
    if (spec->budget.time_s && status.ending == ENDING_NONE)
        g_assert_cmpfloat(status.elapsed_s, <=, spec->budget.time_s + ROUNDING_S);
}

/* Of the points whose repeats are all done; NAN without one. */
static double best_mean(const World *world)
{
    guint repeats = world->spec->repeats;
    double best = NAN;
    for (guint first = 0; first + repeats <= world->stored->len; first += repeats) {
        long double sum = 0;
        for (guint i = first; i < first + repeats; i++) {
            const TrialRecord *record = world->stored->pdata[i];
            sum += record->state == TRIAL_DONE ? record->scores[0] : NAN;
        }
        best = fmin(best, (double)(sum / repeats));
    }
    return best;
}

/* It leaves nothing behind, and the books add up. */
void promises_check_end(const World *world)
{
    CoreStatus status = core_status(world->core, world->now_s);
    g_assert_cmpuint(g_hash_table_size(world->processes), ==, 0);
    if (status.ending == ENDING_OBSTRUCTED)
        return;
    g_assert_cmpuint(world->uncommitted->len, ==, 0);

    guint spent = world_count(world, TRIAL_DONE) + world_count(world, TRIAL_PRUNED) +
                  world_count(world, TRIAL_FAILED);
    guint cancelled = world_count(world, TRIAL_CANCELLED);
    guint waiting = world_count(world, TRIAL_WAITING) + world_count(world, TRIAL_PAUSED);
    g_assert_cmpuint(spent + cancelled + waiting, ==, world->stored->len);
    g_assert_cmpuint(spent, ==, status.spent);
    g_assert_true(status.best == best_mean(world) ||
                  (isnan(status.best) && isnan(best_mean(world))));
    g_assert_true(waiting == 0 || !ending_is_planned(status.ending));
    if (status.ending == ENDING_TRIALS)
        g_assert_cmpuint(spent, ==, world->spec->budget.trials);
    if (status.ending == ENDING_SPACE && !spec_resources(world->spec)->varies)
        g_assert_cmpfloat(spent + cancelled, ==,
                          space_size(&world->spec->space) * world->spec->repeats);
    if (status.ending == ENDING_TARGET)
        g_assert_cmpfloat(status.best, <=, world->spec->budget.target);
    for (guint i = 0; i < world->stored->len && world->spec->search != SEARCH_PBT; i++)
        for (guint j = 0; j < i; j++)
            g_assert_true(is_same_point(world, world->stored->pdata[i], world->stored->pdata[j]) ==
                          (i / world->spec->repeats == j / world->spec->repeats));
}
