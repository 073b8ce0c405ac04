#include "cli/command.h"
#include "cli/show/json_view.h"
#include "cli/show/results.h"

static int best(const Call *call, GError **error)
{
    g_autoptr(Experiment) experiment = call_open_experiment(call_argument(call, 0), error);
    guint trial = experiment ? call_best_trial(experiment, error) : 0;
    if (!trial)
        return ERROR_FAILED;

    if (call_flag(call, "json")) {
        g_autoptr(GString) json = g_string_new(NULL);
        if (json_view_trial(json, experiment, trial, error))
            puts(json->str);
    } else if (call_flag(call, "command")) {
        g_autoptr(TrialRecord) record = experiment_trial(experiment, trial, error);
        g_autofree char *line = record ? results_command_line(experiment, record) : NULL;
        if (line)
            puts(line);
    } else {
        results_print_best(experiment, trial, error);
    }
    return 0;
}

const Command command_best = {
    .name = "best",
    .usage = "[NAME] [flags]",
    .summary = "Show the best trial, and a command line that repeats it",
    .examples = "  besom best\n"
                "  besom best digits --json\n"
                "  besom best --command | sh\n",
    .flags = (const Flag[]){FLAG_JSON, {"command", 0, NULL, "Print only the command line"}, {0}},
    .arguments_max = 1,
    .run = best,
};
