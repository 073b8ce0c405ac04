#include "cli/resuming.h"

#include "cli/dashboard.h"
#include "cli/drive.h"
#include "cli/sending.h"
#include "outpost/cluster/tuner.h"
#include "outpost/outpost.h"
#include "runner/ending.h"
#include "trial/rerun.h"

#include <stdio.h>
#include <unistd.h>

const char *const resuming_settings[] = {"trials",
                                         "time",
                                         "cost",
                                         "target",
                                         "parallel",
                                         "cpus",
                                         "gpus",
                                         "memory",
                                         "gpu-memory",
                                         "gpu-ids",
                                         "wait-timeout",
                                         "retries",
                                         "trial-timeout",
                                         "grace",
                                         "keep-checkpoints",
                                         NULL};

/* A project that was moved took its besom-runs along, so the folder above that is where it went. */
static bool enter_directory(const Experiment *experiment, GError **error)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *local = g_build_filename(here, "besom-runs", experiment->name, NULL);
    if (g_str_equal(here, experiment->directory) ||
        (g_str_equal(local, experiment->folder) && access(experiment->directory, F_OK) != 0))
        return true;
    if (chdir(experiment->directory) != 0)
        return fail_errno(error, "cannot enter %s, where its trials run", experiment->directory);
    g_setenv("PWD", experiment->directory, TRUE);
    fprintf(stderr, "trials run in %s, as before\n", experiment->directory);
    return true;
}

static Spec *load_changed_spec(const Call *call, const Experiment *experiment, guint spent,
                               GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) settings = g_array_copy(call->settings);
    for (const char *const *key = (const char *[]){"cluster", "code", NULL}; *key; key++) {
        char *path = experiment->away ? tuner_own_path(experiment->away, *key) : NULL;
        g_ptr_array_add(paths, path);
        if (path)
            g_array_append_vals(settings, &(SpecSetting){*key, path}, 1);
    }
    SpecSource source = {
        .path = experiment->folder,
        .text = experiment->spec_yaml,
        .settings = (SpecSetting *)settings->data,
        .n_settings = settings->len,
    };
    g_autoptr(Spec) spec = spec_load(&source, error);
    if (spec && spec->budget.trials && spec->budget.trials < spent) {
        error_set(
            error, ERROR_MISTAKE,
            "--trials counts all trials, and %u have run already; for %u more give --trials %u",
            spent, spec->budget.trials, spent + spec->budget.trials);
        return NULL;
    }
    return g_steal_pointer(&spec);
}

/* A new --gpu-ids replaces what `besom gpu` changed. */
static bool names_gpus(const Call *call)
{
    for (guint i = 0; i < call->settings->len; i++)
        if (g_str_equal(g_array_index(call->settings, SpecSetting, i).flag, "gpu-ids"))
            return true;
    return false;
}

typedef struct {
    const Space *space;
    GPtrArray *records;
} Lapsed;

static void gather_lapsed_cb(const TrialRecord *record, const char *params G_GNUC_UNUSED,
                             void *data)
{
    const Lapsed *lapsed = data;
    if (trial_record_has_lapsed(record))
        g_ptr_array_add(lapsed->records, trial_record_copy(record, lapsed->space));
}

static GPtrArray *read_lapsed(const Experiment *experiment, GError **error)
{
    g_autoptr(GPtrArray) records =
        g_ptr_array_new_with_free_func((GDestroyNotify)trial_record_free);
    TrialQuery query = {.state_mask = 1U << TRIAL_FAILED | 1U << TRIAL_CANCELLED};
    return experiment_each_trial(experiment, query, gather_lapsed_cb,
                                 &(Lapsed){&experiment->spec->space, records}, error)
               ? g_steal_pointer(&records)
               : NULL;
}

/* A run ends for its cost while it can still pay for stopping, and so short of the whole sum. */
static bool is_cost_spent(const Experiment *experiment, double budget)
{
    return experiment->cost >= budget ||
           (budget <= experiment->spec->budget.cost &&
            ending_note_blames_cost(experiment->spec, experiment->note));
}

/* A run that ends as it begins would cancel the trials, and so lose why they failed. */
static bool check_budget_lasts(const Spec *spec, const Experiment *experiment, const Tally *tally,
                               GError **error)
{
    const Budget *budget = &spec->budget;
    if (tally->counts[TRIAL_DONE] > 0 && tally->best.is_scored &&
        score_reaches_target(spec, tally->best.scores[0]))
        return fail(error, ERROR_MISTAKE,
                    "%s has reached its target, so no trial would run; give another with --target",
                    experiment->name);
    const char *spent = budget->time_s && experiment->elapsed_s >= budget->time_s ? "time"
                        : budget->cost && is_cost_spent(experiment, budget->cost) ? "cost"
                                                                                  : NULL;
    return !spent || fail(error, ERROR_MISTAKE,
                          "%s has spent its %s budget, so no trial would run; raise it with --%s",
                          experiment->name, spent, spent);
}

int resuming_run(const Call *call, const guint *rerun, GError **error)
{
    if (!dashboard_accompany(call, error))
        return ERROR_MISTAKE;
    g_autoptr(Experiment) experiment = call_open_experiment(call_argument(call, 0), error);
    Tally tally;
    if (!experiment || !experiment_tally(experiment, &tally, error) ||
        (spec_is_remote(experiment->spec) && !claim_check_original(experiment->folder, error)))
        return ERROR_MISTAKE;
    /* When nothing ever worked, the fault was not in those points, and it may be mended by now. */
    bool reruns_failed = experiment->state == RUN_FAILED && tally.counts[TRIAL_DONE] == 0 &&
                         tally.counts[TRIAL_PRUNED] == 0;
    guint spent = tally.spent + tally.counts[TRIAL_PAUSED];
    g_autoptr(Spec) spec = load_changed_spec(call, experiment, reruns_failed ? 0 : spent, error);
    if (!spec)
        return ERROR_MISTAKE;
    g_autoptr(GPtrArray) lapsed =
        rerun || reruns_failed ? read_lapsed(experiment, error) : g_ptr_array_new();
    if (!lapsed)
        return ERROR_MISTAKE;
    g_autoptr(GPtrArray) reruns = rerun_choose(spec, lapsed, rerun ? *rerun : 0);
    guint room =
        spec->budget.trials ? spec->budget.trials - MIN(spent, spec->budget.trials) : G_MAXUINT;
    if ((rerun && !rerun_check(spec, reruns, *rerun, room, error)) ||
        (reruns->len > 0 && !check_budget_lasts(spec, experiment, &tally, error)))
        return ERROR_MISTAKE;
    if (!enter_directory(experiment, error) || !spec_check_command(spec, error))
        return ERROR_MISTAKE;
    if (call_flag(call, "remote") || outpost_is_needed(spec) ||
        (experiment->away && !call_flag(call, "local")))
        return sending_resume(call, experiment, spec, reruns, error);
    g_autoptr(GPtrArray) lessons = experiment_lessons(experiment, error);
    if (!lessons || (experiment->away && !outpost_recall(experiment, error)))
        return ERROR_FAILED;
    g_autofree char *folder = g_strdup(experiment->folder);
    g_autofree char *gpu_changes = names_gpus(call) ? NULL : g_strdup(experiment->gpu_changes);
    double elapsed_s = experiment->elapsed_s;
    g_clear_pointer(&experiment, experiment_free); /* a database must not be open across a fork */

    g_autoptr(Capacity) capacity = drive_prepare(call, spec, gpu_changes, error);
    RunSetup setup = {.spec = spec,
                      .folder = folder,
                      .capacity = capacity,
                      .lessons = lessons,
                      .is_resumed = true,
                      .reruns = reruns,
                      .elapsed_s = elapsed_s};
    return capacity ? drive(call, setup, error) : ERROR_CAPACITY;
}
