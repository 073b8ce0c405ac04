#include "cli/show/json_view.h"

#include "base/json.h"
#include "search/searcher.h"

#include <math.h>

/* Finer than this, a time's digits would be noise from its binary form. */
static double to_microseconds(double seconds)
{
    return round(seconds * 1e6) / 1e6;
}

void json_view_open_trial(GString *out, const TrialRecord *record, const char *params_json)
{
    g_string_append_printf(out, "{\"id\": %u, \"state\": \"%s\", \"params\": %s, \"value\": ",
                           record->id, trial_state_name(record->state), params_json);
    json_put_number(out, record->scores[0]);
    g_string_append_printf(
        out, ", \"metrics\": %s, \"reports\": %" G_GUINT64_FORMAT ", \"attempts\": %u",
        record->metrics ? record->metrics : "{}", record->reports, record->attempts);
    json_put_number_at(out, "started", record->started);
    json_put_number_at(out, "ended", record->ended);
    json_put_text_at(out, "error", record->error);
    json_put_number_at(out, "peak_memory", record->peak_memory ? (double)record->peak_memory : NAN);
    json_put_number_at(out, "peak_gpu_memory",
                       record->peak_gpu_memory ? (double)record->peak_gpu_memory : NAN);
}

static void put_trial_cb(const TrialRecord *record, const char *params_json, void *out)
{
    json_view_open_trial(out, record, params_json);
    g_string_append_c((GString *)out, '}');
}

bool json_view_trial(GString *out, const Experiment *experiment, guint id, GError **error)
{
    if (id)
        return experiment_each_trial(experiment, (TrialQuery){.id = id}, put_trial_cb, out, error);
    g_string_append(out, "null");
    return true;
}

void json_view_aims(GString *out, const Spec *spec)
{
    json_put_text_at(out, "objective", spec->objectives[0].name);
    json_put_text_at(out, "goal", spec->objectives[0].maximize ? "maximize" : "minimize");
    g_string_append(out, ", \"budget\": {");
    json_put_number_at(out, "trials", spec->budget.trials ? spec->budget.trials : (double)NAN);
    json_put_number_at(out, "time", spec->budget.time_s ? spec->budget.time_s : NAN);
    json_put_number_at(out, "target", spec->budget.target);
    g_string_append_c(out, '}');
    json_put_text_at(out, "search", search_kind_name(spec->search));
    g_string_append_printf(out, ", \"seed\": %" G_GUINT64_FORMAT, spec->seed);
}

bool json_view_experiment(GString *out, const Experiment *experiment, GError **error)
{
    Tally tally;
    if (!experiment_tally(experiment, &tally, error))
        return false;
    g_string_append_c(out, '{');
    json_put_text_at(out, "name", experiment->name);
    json_put_text_at(out, "state", run_state_name(experiment->state));
    json_put_text_at(out, "note", experiment->note);
    json_view_aims(out, experiment->spec);
    g_string_append(out, ", \"trials\": {");
    for (TrialState state = 0; state < TRIAL_STATE_COUNT; state++)
        json_put_number_at(out, trial_state_name(state), tally.counts[state]);
    g_string_append_c(out, '}');
    json_put_number_at(out, "created", experiment->created);
    json_put_number_at(out, "elapsed", to_microseconds(experiment->elapsed_s));
    json_put_text_at(out, "folder", experiment->folder);
    bool is_running = experiment->state == RUN_RUNNING;
    json_put_text_at(out, "host", is_running ? experiment->driver.host : NULL);
    json_put_number_at(out, "pid", is_running ? experiment->driver.pid : (double)NAN);
    json_put_key(out, "best");
    bool is_read = json_view_trial(out, experiment, tally.best, error);
    g_string_append_c(out, '}');
    return is_read;
}
