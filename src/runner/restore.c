/* Hands the core the trials that earlier tuners left. */
#include "runner/state.h"

#include "runner/recovery.h"
#include "store/reader.h"

typedef struct {
    Runner *runner;
    const Experiment *earlier;
    GError *error;
} Restoring;

/* A member of a population is pruned only because its run ended. */
static bool is_given_another_go(const RunSetup *setup, const TrialRecord *record)
{
    return (record->state == TRIAL_FAILED && setup->reruns_failed) ||
           (record->state == TRIAL_PRUNED && setup->spec->search == SEARCH_PBT);
}

static void restore_cb(const TrialRecord *stored, const char *params G_GNUC_UNUSED, void *data)
{
    Restoring *restoring = data;
    Runner *runner = restoring->runner;
    const RunSetup *setup = &runner->setup;
    TrialRecord record = *stored;
    if (is_given_another_go(setup, stored)) {
        record.state = TRIAL_WAITING;
        record.failures = 0;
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
        runner_on_stored(runner, &record, true);
}

bool runner_restore(Runner *runner, GError **error)
{
    g_autoptr(Experiment) earlier = experiment_open(runner->setup.folder, error);
    Restoring restoring = {runner, earlier, NULL};
    bool is_read =
        earlier && experiment_each_trial(earlier, (TrialQuery){0}, restore_cb, &restoring, error);
    if (restoring.error)
        g_propagate_error(is_read ? error : NULL, restoring.error);
    return is_read && !restoring.error;
}
