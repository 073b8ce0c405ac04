#include "backends/sagemaker/sagemaker.h"
#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/dashboard.h"
#include "cli/drive.h"
#include "cli/sending.h"
#include "cli/show/cluster_view.h"
#include "cli/show/describe.h"
#include "cli/show/needs_view.h"
#include "core/shortage.h"
#include "lessons/lessons.h"
#include "outpost/outpost.h"
#include "spec/render.h"
#include "store/home.h"
#include "trial/layout.h"
#include "view/json_view.h"

#include <math.h>

enum { SAMPLES = 5 };

typedef struct {
    const Spec *spec;
    char *name;
    Capacity *capacity;
    GPtrArray *lessons;
    bool fits;
    double rate; /* of the dearest trial or the largest cluster, in dollars a second; NAN where it
                    is not known */
    GError *unpriced; /* why not */
    char *outpost;    /* a line on where the tuner runs; NULL for here */
    guint n_samples;
    double *points[SAMPLES];
    char **commands[SAMPLES];
} Plan;

static void plan_clear(Plan *plan)
{
    for (guint i = 0; i < SAMPLES; i++) {
        g_free(plan->points[i]);
        g_strfreev(plan->commands[i]);
    }
    capacity_free(plan->capacity);
    g_clear_pointer(&plan->lessons, g_ptr_array_unref);
    g_clear_error(&plan->unpriced);
    g_free(plan->name);
    g_free(plan->outpost);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

static void draw_samples(Plan *plan)
{
    g_autoptr(Searcher) searcher = searcher_new(plan->spec);
    if (plan->fits)
        sizing_filter(&plan->capacity->sizing, searcher);
    lessons_teach(plan->lessons, searcher);
    g_autofree char *home = home_path();
    g_autofree char *folder = g_build_filename(home, plan->name, NULL);
    for (guint i = 0; i < fmin(SAMPLES, spec_trials_max(plan->spec) / plan->spec->repeats); i++) {
        plan->points[i] = g_new0(double, plan->spec->space.n_params + 1);
        if (!searcher_suggest(searcher, i + 1, plan->points[i]))
            return;
        guint id = point_first_trial(plan->spec, i + 1);
        g_autofree char *trial = trial_folder_path(folder, id);
        g_autofree char *checkpoint = trial_checkpoint_path(trial);
        TrialPlace place = {id, trial, .checkpoint_dir = checkpoint, .is_shown = true};
        plan->commands[plan->n_samples++] = render_command(plan->spec, plan->points[i], &place);
    }
}

/* The last trial may start when all the others have had their turns. */
static double longest_run_s(const Plan *plan)
{
    const Spec *spec = plan->spec;
    double trial_s = spec->trial_timeout_s
                         ? (spec->trial_timeout_s + spec->grace_s) * (spec->retries + 1)
                         : INFINITY;
    return fmin(ceil(spec_trials_max(spec) / plan->capacity->sizing.parallel) * trial_s,
                spec->budget.time_s ? spec->budget.time_s + spec->grace_s : INFINITY);
}

/* Attempts that are rerun for free, as after a spot interruption, are bounded only by a budget. */
static double highest_cost(const Plan *plan)
{
    const Spec *spec = plan->spec;
    if (isnan(plan->rate))
        return NAN;
    if (plan->capacity->supply)
        return fmin(spec->budget.time_s
                        ? plan->rate * (spec->budget.time_s + spec->backend.stop_allowance_s)
                        : INFINITY,
                    spec->budget.cost ? spec->budget.cost : INFINITY);
    double after_s = spec->backend.stop_allowance_s + spec->backend.keep_alive_s;
    double by_trials =
        spec_trials_max(spec) * (spec->retries + 1) * (sagemaker_runtime_s(spec) + after_s);
    double by_time = spec->budget.time_s
                         ? plan->capacity->sizing.parallel * (spec->budget.time_s + after_s)
                         : INFINITY;
    return fmin(plan->rate * fmin(by_trials, by_time),
                spec->budget.cost ? spec->budget.cost : INFINITY);
}

static void print_cost(const Plan *plan)
{
    const Spec *spec = plan->spec;
    if (plan->unpriced) {
        style_print_line(stdout, "its cost is not known: %s", plan->unpriced->message);
        return;
    }
    printf("a trial costs up to %s an hour, and may run for %s\n",
           number_dollars(plan->rate * 3600).text, number_duration(sagemaker_runtime_s(spec)).text);
    if (isinf(highest_cost(plan)))
        puts("nothing limits what it costs; --cost would");
    else
        printf("its instances cost at most %s%s\n", number_dollars(highest_cost(plan)).text,
               spec->budget.cost || spec->budget.time_s
                   ? ""
                   : ", unless jobs are interrupted; --cost sets a cap");
}

static void print_machines(const Plan *plan)
{
    cluster_view_print_types(plan->capacity);
    if (isfinite(highest_cost(plan)))
        printf("until the run has ended, its machines cost at most %s\n",
               number_dollars(highest_cost(plan)).text);
    else
        puts("nothing limits what it costs; --cost would");
}

static void print_text(const Plan *plan)
{
    describe_experiment(stdout, plan->name, plan->capacity);
    if (isfinite(longest_run_s(plan)))
        printf("it takes at most %s\n", number_duration(longest_run_s(plan)).text);
    else
        puts("nothing limits how long it takes; --time or --trial-timeout would");
    if (spec_has_quota(plan->spec))
        print_cost(plan);
    if (plan->outpost)
        printf("%s%s\n", plan->outpost, plan->spec->budget.cost ? "" : "; that comes on top");
    if (plan->capacity->supply)
        print_machines(plan);
    const Offer *offer = &plan->capacity->offer;
    if (plan->spec->reuses && plan->n_samples > 0) {
        g_autofree char *line = text_shell_line((const char *const *)plan->commands[0]);
        puts("\nthis command would run, and read parameters such as these:");
        style_print_line(stdout, "  %s", line);
    } else {
        puts("\ncommands such as these would run:");
    }
    for (guint i = 0; i < plan->n_samples; i++) {
        g_autofree char *line = plan->spec->reuses
                                    ? render_params_json(&plan->spec->space, plan->points[i])
                                    : text_shell_line((const char *const *)plan->commands[i]);
        style_print_line(stdout, "  %s", line);
        Demand demand;
        if (offer->resources->varies &&
            demand_at(plan->spec, offer, plan->points[i], &demand, NULL)) {
            g_autofree char *needs = demand_describe(offer, &demand);
            printf("      needs %s\n", *needs ? needs : "nothing that is counted");
        }
    }
    const Resources *given = offer->resources;
    if (plan->n_samples > 0 && (given->gives_cpus || given->gives_gpus || given->gives_memory ||
                                given->gives_gpu_memory || given->n_pools > POOL_FIRST_CUSTOM)) {
        puts("\nthe needs of the first, and why:");
        needs_view_print_rules(plan->spec, plan->points[0]);
    }
}

static void print_json(const Plan *plan)
{
    g_autoptr(GString) out = g_string_new("{");
    json_put_text_at(out, "name", plan->name);
    json_view_aims(out, plan->spec);
    json_put_number_at(out, "points", space_size(&plan->spec->space));
    json_put_number_at(out, "parallel", plan->capacity->sizing.parallel);
    json_put_number_at(out, "threads", plan->capacity->sizing.threads);
    json_put_number_at(out, "longest", longest_run_s(plan));
    json_put_number_at(out, "cost_max", highest_cost(plan));
    g_string_append(out, ", \"samples\": [");
    for (guint i = 0; i < plan->n_samples; i++) {
        g_autofree char *params = render_params_json(&plan->spec->space, plan->points[i]);
        g_string_append_printf(json_next_item(out), "{\"params\": %s, \"command\": [", params);
        for (char **word = plan->commands[i]; *word; word++)
            json_put_text(json_next_item(out), *word);
        g_string_append_c(out, ']');
        needs_view_put_json(out, plan->spec, &plan->capacity->offer, plan->points[i]);
        g_string_append_c(out, '}');
    }
    printf("%s]}\n", out->str);
}

static int show_plan(const Call *call, GError **error)
{
    g_autoptr(Spec) spec = call_load_spec(call, error);
    g_auto(Plan) plan = {.spec = spec, .rate = NAN};
    if (!spec || !(plan.lessons = lessons_gather(spec, error)) ||
        !(plan.capacity = drive_open_capacity(spec, NULL, error)))
        return ERROR_MISTAKE;
    if (spec_has_quota(spec))
        plan.rate = sagemaker_highest_rate(spec, spec->budget.cost ? error : &plan.unpriced);
    if (plan.capacity->supply)
        plan.rate = cluster_view_price_max(plan.capacity->supply) / 3600;
    if (*error || (call_flag(call, "remote") && !(plan.outpost = outpost_check(spec, error))))
        return ERROR_MISTAKE;
    /* A program may want the needs even so, to look for a machine that they fit. */
    plan.fits = capacity_size(plan.capacity, error);
    plan.name = call_experiment_name(call, spec);
    lessons_put_best_first(plan.lessons, spec);
    draw_samples(&plan);
    if (call_flag(call, "json"))
        print_json(&plan);
    else if (plan.fits)
        print_text(&plan);
    return 0;
}

const Command command_plan = {
    .name = "plan",
    .usage = "[FILE] [flags] [-- COMMAND...]",
    .summary = "Show what run would do, and run nothing",
    .examples =
        "  besom plan digits.yaml\n"
        "  besom plan --minimize loss --trials 20 -p lr=log:1e-4..1e-1 -- python train.py\n",
    .flags = (const Flag[]){FLAG_JSON, FLAG_DETACH, FLAG_REMOTE, FLAG_UI, FLAG_QUIET, {0}},
    .arguments_max = 1,
    .defines_experiment = true,
    .run = show_plan,
};
