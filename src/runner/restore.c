/* Hands the core the trials that earlier tuners left. */
#include "runner/state.h"

#include "runner/recovery.h"
#include "store/reader.h"
#include "trial/rerun.h"

typedef struct {
    Runner *runner;
    const Experiment *earlier;
    guint n_reruns_passed;
    GError *error;
} Restoring;

/* They were chosen before the claim was taken, so another tuner may have run one since. */
static bool is_rerun(Restoring *restoring, const TrialRecord *record)
{
    const GPtrArray *reruns = restoring->runner->setup.reruns;
    guint next = restoring->n_reruns_passed;
    if (next == reruns->len || ((TrialRecord *)reruns->pdata[next])->id != record->id)
        return false;
    restoring->n_reruns_passed++;
    return trial_record_has_lapsed(record);
}

static void restore_cb(const TrialRecord *stored, const char *params G_GNUC_UNUSED, void *data)
{
    Restoring *restoring = data;
    Runner *runner = restoring->runner;
    const RunSetup *setup = &runner->setup;
    TrialRecord record = *stored;
    g_autoptr(TrialRecord) reopened = NULL;
    /* A member of a population is pruned only because its run ended. */
    bool is_cut_short = stored->state == TRIAL_PRUNED && setup->spec->search == SEARCH_PBT;
    if (is_rerun(restoring, stored) || is_cut_short) {
        reopened = trial_record_copy(stored, &setup->spec->space);
        rerun_reopen(reopened, !is_cut_short &&
                                   rerun_lacks_checkpoint(setup->spec, setup->folder, stored->id));
        record = *reopened;
    }
    Course *course = NULL;
    if (!restoring->error && core_needs_course(runner->core, &record))
        course = experiment_course(restoring->earlier, setup->spec, &record, &restoring->error);
    if (restoring->error)
        return;
    bool goes_on = course && setup->spec->has_checkpoints && !trial_record_is_final(&record);
    char *metrics = goes_on ? recovery_read_log(setup->spec, setup->folder, &record, course) : NULL;

    core_restore(runner->core, &record, course);
    runner_act(runner);
    g_free(metrics);
    if (trial_state_is_spent(record.state))
        setup->watcher.stored(setup->watcher.data, &record, true);
    janitor_on_stored(runner->janitor, &record);
}

bool runner_restore(Runner *runner, GError **error)
{
    g_autoptr(Experiment) earlier = experiment_open(runner->setup.folder, error);
    Restoring restoring = {runner, earlier, .error = NULL};
    bool is_read =
        earlier && experiment_each_trial(earlier, (TrialQuery){0}, restore_cb, &restoring, error);
    if (restoring.error)
        g_propagate_error(is_read ? error : NULL, restoring.error);
    return is_read && !restoring.error;
}
