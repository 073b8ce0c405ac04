#include "cli/command.h"
#include "cli/show/results.h"
#include "view/command_line.h"
#include "view/json_view.h"

static void print_line(const Experiment *experiment, const PointResult *result, bool as_json,
                       GError **error)
{
    if (as_json) {
        g_autoptr(GString) json = g_string_new(NULL);
        if (json_view_result(json, experiment, result, error))
            puts(json->str);
        return;
    }
    g_autoptr(TrialRecord) record = experiment_result_trial(experiment, result, error);
    if (record && record->n_stages > 0) {
        error_set(
            error, ERROR_MISTAKE,
            "--command: trial %u changed its values as it went, so no one command repeats it; "
            "--json has its schedule",
            record->id);
        return;
    }
    g_autofree char *line = record ? command_line_of(experiment, record, true) : NULL;
    if (line)
        puts(line);
}

static int best(const Call *call, GError **error)
{
    g_autoptr(Experiment) experiment = call_open_experiment(call_argument(call, 0), error);
    g_autoptr(GArray) front = experiment ? call_front(experiment, error) : NULL;
    if (!front)
        return ERROR_FAILED;
    if (!call_flag(call, "json") && !call_flag(call, "command"))
        results_print_front(experiment, front, G_MAXUINT, error);
    else
        for (guint i = 0; i < front->len && !*error; i++)
            print_line(experiment, &g_array_index(front, PointResult, i), call_flag(call, "json"),
                       error);
    return 0;
}

const Command command_best = {
    .name = "best",
    .usage = "[NAME] [flags]",
    .summary = "Show the best trial and a command line that repeats it, or the Pareto front",
    .examples = "  besom best\n"
                "  besom best digits --json\n"
                "  besom best --command | sh\n",
    .flags = (const Flag[]){FLAG_JSON,
                            {"command", 0, NULL,
                             "Print only the command line, or one for each of the front"},
                            {0}},
    .arguments_max = 1,
    .run = best,
};
