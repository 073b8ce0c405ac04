/* What a back end says of attempts, on its way to the core, and what the user is told of it. */
#include "runner/state.h"

enum { CURVE_REPORTS_MIN = 5 };

static void started_cb(void *data, guint trial, pid_t root G_GNUC_UNUSED)
{
    Runner *runner = data;
    clashes_on_started(runner->clashes, trial);
    runner_handle(runner, (Event){EVENT_STARTED, .trial = trial});
}

static void tell_of_missing_curve(Runner *runner, const Report *report)
{
    const Spec *spec = runner->setup.spec;
    const Reading *most = report->readings, *least = most;
    for (const Reading *at = most; at < report->readings + spec->n_objectives; at++) {
        most = at->reports > most->reports ? at : most;
        least = at->reports < least->reports ? at : least;
    }
    if (!spec->stopping.kind || runner->has_told_of_curve || least->reports > 0 ||
        most->reports < CURVE_REPORTS_MIN)
        return;
    runner->has_told_of_curve = true;
    runner_notice(runner,
                  "no trial is stopped early before it has printed '%s', which might redeem it; "
                  "have the script print that at its start or as it goes",
                  spec->objectives[least - report->readings].name);
}

static void reported_cb(void *data, guint trial, const Report *report)
{
    Runner *runner = data;
    runner->setup.watcher.heard(runner->setup.watcher.data, trial);
    for (guint i = 0; i < runner->setup.spec->n_objectives && !runner->has_told_of_rivals; i++) {
        runner->has_told_of_rivals = report->readings[i].rivals;
        if (runner->has_told_of_rivals)
            runner_notice(
                runner,
                "in trial %u, '%s' so far fits %s; it gets no score unless it also prints that "
                "very name",
                trial, runner->setup.spec->objectives[i].name, report->readings[i].rivals);
    }
    tell_of_missing_curve(runner, report);
    runner_handle(runner, (Event){EVENT_REPORTED, trial, .report = report});
}

static void ended_cb(void *data, guint trial, const Outcome *outcome)
{
    Runner *runner = data;
    clashes_on_ended(runner->clashes, trial);
    janitor_measure(runner->janitor, trial);
    runner_handle(runner, (Event){EVENT_ENDED, trial, .outcome = outcome});
}

static void remarked_cb(void *runner, const char *text)
{
    runner_notice(runner, "%s", text);
}

static void failed_cb(void *data, ErrorCode code, const char *reason)
{
    Runner *runner = data;
    runner->is_mistaken |= code == ERROR_MISTAKE;
    runner_handle(
        runner, (Event){code == ERROR_CAPACITY ? EVENT_UNSERVABLE : EVENT_BROKEN, .text = reason});
}

BackendListener hearing_listener(Runner *runner)
{
    return (BackendListener){started_cb,          reported_cb,   ended_cb, .remarked = remarked_cb,
                             .failed = failed_cb, .data = runner};
}
