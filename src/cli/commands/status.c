#include "backends/remote/remote.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/show/describe.h"
#include "cli/show/results.h"
#include "trial/layout.h"
#include "view/json_view.h"

#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ACTIVE_SHOWN_MAX = 20 };

static void print_active_cb(const TrialRecord *record, const char *json G_GNUC_UNUSED, void *data)
{
    const Experiment *experiment = data;
    g_autofree char *folder = trial_folder_path(experiment->folder, record->id);
    g_autofree char *path = trial_log_path(folder);
    struct stat log = {0};
    stat(path, &log);
    double silent_s = clock_unix_s() - fmax((double)log.st_mtime + 1, record->started);
    g_autofree char *line = describe_active(experiment->spec, record,
                                            experiment->away ? 0 : silent_s, style_for(stdout));
    puts(line);
}

static void print_remote_tuner(const Experiment *experiment)
{
    const Away *away = experiment->away;
    g_autoptr(GString) line = g_string_new(away->name);
    g_string_append_printf(line, " on %s", away->kind);
    if (away->stage == AWAY_ENDED)
        g_string_append(line, " ended");
    if (away->status >= 0)
        g_string_append_printf(line, " with status %d", away->status);
    if (away->reason && g_strcmp0(away->reason, experiment->note) != 0)
        g_string_append_printf(line, ": %s", away->reason);
    style_print_line(stdout, "tuner: %s", line->str);
    if (away->stage != AWAY_ENDED)
        return;

    g_autofree char *logs = text_besom_line("logs", experiment->name);
    g_autofree char *clean = text_besom_line("clean", experiment->name);
    g_autofree char *mark = g_build_filename(experiment->folder, REMOTE_MARK_NAME, NULL);
    if (away->status >= 0)
        printf("for all that it printed: %s tuner\n", logs);
    if (access(mark, F_OK) == 0)
        printf("it may have left jobs that are still billed; to end them: %s\n", clean);
}

static bool print_status(Experiment *experiment, GError **error)
{
    Tally tally;
    if (!experiment_tally(experiment, &tally, error))
        return false;
    results_print_standing(experiment, &tally);
    g_autofree char *budget = describe_budget(experiment->spec);
    printf("budget: %s\n", budget);
    if (tally.best.is_scored) {
        g_autoptr(TrialRecord) best = experiment_result_trial(experiment, &tally.best, error);
        if (!best)
            return false;
        g_autofree char *line = describe_best(experiment->spec, 0, best, style_for(stdout));
        puts(line);
    }
    if (experiment->away)
        print_remote_tuner(experiment);
    g_autofree char *resume = text_besom_line("resume", experiment->name);
    if (experiment->state == RUN_STOPPED || experiment->state == RUN_INTERRUPTED ||
        experiment->state == RUN_CRASHED)
        printf("to go on: %s\n", resume);
    if (experiment->state != RUN_RUNNING)
        return true;

    if (!experiment->away)
        style_print_line(stdout, "tuner: process %d on %s", experiment->driver.pid,
                         experiment->driver.host);
    TrialQuery active = {
        .state_mask = 1U << TRIAL_STARTING | 1U << TRIAL_RUNNING | 1U << TRIAL_STOPPING,
        .limit = ACTIVE_SHOWN_MAX,
    };
    return experiment_each_trial(experiment, active, print_active_cb, experiment, error);
}

static int status(const Call *call, GError **error)
{
    g_autoptr(Experiment) experiment = call_open_experiment(call_argument(call, 0), error);
    g_autoptr(GString) json = g_string_new(NULL);
    if (experiment && !call_flag(call, "json"))
        print_status(experiment, error);
    else if (experiment && json_view_experiment(json, experiment, error))
        puts(json->str);
    return 0;
}

const Command command_status = {
    .name = "status",
    .usage = "[NAME] [--json]",
    .summary = "Show how an experiment stands",
    .examples = "  besom status           the newest experiment\n"
                "  besom status digits --json\n",
    .flags = (const Flag[]){FLAG_JSON, {0}},
    .arguments_max = 1,
    .run = status,
};
