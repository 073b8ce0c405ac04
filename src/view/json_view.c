#include "view/json_view.h"

#include "base/json.h"
#include "search/searcher.h"
#include "spec/render.h"

#include <math.h>
#include <string.h>

/* Finer than this, a time's digits would be noise from its binary form. */
static double to_microseconds(double seconds)
{
    return round(seconds * 1e6) / 1e6;
}

static void put_schedule(GString *out, const Spec *spec, const TrialRecord *record)
{
    for (guint i = 0; i <= record->n_stages; i++) {
        Leg leg = trial_record_leg(record, &spec->space, i);
        g_autofree char *params = render_params_json(&spec->space, leg.point);
        g_string_append(out, i ? ", {" : "[{");
        json_put_number_at(out, "trial", leg.trial);
        json_put_number_at(out, "until_step", leg.until_step);
        g_string_append_printf(out, ", \"params\": %s}", params);
    }
    g_string_append_c(out, ']');
}

static void put_whereabouts(GString *out, const TrialRecord *record)
{
    json_put_key(out, "gpus");
    g_string_append(out, record->gpus ? record->gpus : "[]");
    json_put_text_at(out, "host", record->host);
    g_string_append(out, ", \"earlier_attempts\": [");
    for (const char *line = record->earlier_attempts, *end; line && (end = strchr(line, '\n'));
         line = end + 1) {
        g_string_append_len(out, line, end - line);
        g_string_append(out, end[1] ? ", " : "");
    }
    g_string_append_c(out, ']');
}

void json_view_open_trial(GString *out, const Spec *spec, const TrialRecord *record,
                          const char *params_json)
{
    g_autofree char *params = params_json ? NULL : render_params_json(&spec->space, record->point);
    g_string_append_printf(
        out, "{\"id\": %u, \"state\": \"%s\", \"params\": %s, \"value\": ", record->id,
        trial_state_name(record->state), params ? params : params_json);
    json_put_number(out, record->scores[0]);
    if (spec->n_objectives > 1) {
        g_string_append(out, ", \"values\": {");
        for (guint i = 0; i < spec->n_objectives; i++)
            json_put_number_at(out, spec->objectives[i].name, record->scores[i]);
        g_string_append_c(out, '}');
    }
    if (spec->repeats > 1)
        json_put_number_at(out, "point", point_of_trial(spec, record->id));
    if (spec->search == SEARCH_PBT) {
        json_put_key(out, "schedule");
        put_schedule(out, spec, record);
    }
    g_string_append_printf(
        out, ", \"metrics\": %s, \"reports\": %" G_GUINT64_FORMAT ", \"attempts\": %u",
        record->metrics ? record->metrics : "{}", record->reports, record->attempts);
    json_put_number_at(out, "started", record->started);
    json_put_number_at(out, "ended", record->ended);
    json_put_text_at(out, "error", record->error);
    json_put_number_at(out, "peak_memory", record->peak_memory ? (double)record->peak_memory : NAN);
    json_put_number_at(out, "peak_gpu_memory",
                       record->peak_gpu_memory ? (double)record->peak_gpu_memory : NAN);
    put_whereabouts(out, record);
}

bool json_view_result(GString *out, const Experiment *experiment, const PointResult *result,
                      GError **error)
{
    const Spec *spec = experiment->spec;
    if (!result->is_scored) {
        g_string_append(out, "null");
        return true;
    }
    g_autoptr(TrialRecord) record = experiment_result_trial(experiment, result, error);
    if (!record)
        return false;
    json_view_open_trial(out, spec, record, NULL);
    if (spec->repeats > 1)
        json_put_number_at(out, "repeats", spec->repeats);
    g_string_append_c(out, '}');
    return true;
}

typedef struct {
    GString *out;
    const Spec *spec;
} Listing;

static void put_trial_cb(const TrialRecord *record, const char *params_json, void *data)
{
    const Listing *listing = data;
    json_view_open_trial(json_next_item(listing->out), listing->spec, record, params_json);
    g_string_append_c(listing->out, '}');
}

bool json_view_trials(GString *out, const Experiment *experiment, TrialQuery query, GError **error)
{
    return experiment_each_trial(experiment, query, put_trial_cb, &(Listing){out, experiment->spec},
                                 error);
}

bool json_view_front(GString *out, const Experiment *experiment, GError **error)
{
    Tally tally;
    g_autoptr(GArray) front = experiment_tally(experiment, &tally, error)
                                  ? experiment_front(experiment, &tally, error)
                                  : NULL;
    bool is_put = front;
    g_string_append(out, "{\"trials\": [");
    for (guint i = 0; is_put && i < front->len; i++)
        is_put = json_view_result(json_next_item(out), experiment,
                                  &g_array_index(front, PointResult, i), error);
    g_string_append(out, "]}");
    return is_put;
}

bool json_view_curve(GString *out, const Experiment *experiment, guint trial, guint objective,
                     guint most, GError **error)
{
    g_autoptr(GArray) numbers = experiment_curve(experiment, trial, objective, error);
    guint count = numbers ? numbers->len / 2 : 0, shown = MIN(count, most);
    g_string_append_c(out, '[');
    for (guint i = 0; i < shown; i++) {
        gsize at = i ? (gsize)i * (count - 1) / (shown - 1) : 0;
        g_string_append_c(json_next_item(out), '[');
        json_put_number(out, g_array_index(numbers, double, 2 * at));
        json_put_number(json_next_item(out), g_array_index(numbers, double, 2 * at + 1));
        g_string_append_c(out, ']');
    }
    g_string_append_c(out, ']');
    return numbers;
}

bool json_view_curves(GString *out, const Experiment *experiment, guint trial, guint most,
                      GError **error)
{
    for (guint i = 0; i < experiment->spec->n_objectives; i++) {
        g_string_append_c(json_next_item(out), '{');
        json_put_number_at(out, "trial", trial);
        json_put_text_at(out, "objective", experiment->spec->objectives[i].name);
        json_put_key(out, "points");
        if (!json_view_curve(out, experiment, trial, i, most, error))
            return false;
        g_string_append_c(out, '}');
    }
    return true;
}

void json_view_aims(GString *out, const Spec *spec)
{
    json_put_key(out, "objectives");
    g_string_append_c(out, '{');
    for (guint i = 0; i < spec->n_objectives; i++)
        json_put_text_at(out, spec->objectives[i].name,
                         spec->objectives[i].maximize ? "maximize" : "minimize");
    g_string_append(out, "}, \"budget\": {");
    json_put_number_at(out, "trials", spec->budget.trials ? spec->budget.trials : (double)NAN);
    json_put_number_at(out, "time", spec->budget.time_s ? spec->budget.time_s : NAN);
    json_put_number_at(out, "cost", spec->budget.cost ? spec->budget.cost : NAN);
    json_put_number_at(out, "target", spec->budget.target);
    g_string_append_c(out, '}');
    json_put_text_at(out, "search", search_kind_name(spec->search));
    json_put_text_at(out, "stopping", stopping_kind_name(spec->stopping.kind));
    g_string_append_printf(out, ", \"seed\": %" G_GUINT64_FORMAT, spec->seed);
}

static void put_away(GString *out, const Away *away)
{
    json_put_key(out, "remote");
    g_string_append(out, away ? "{" : "null");
    if (!away)
        return;
    json_put_text_at(out, "name", away->name);
    json_put_number_at(out, "status", away->status < 0 ? (double)NAN : away->status);
    json_put_text_at(out, "reason", away->reason);
    g_string_append_c(out, '}');
}

bool json_view_open_experiment(GString *out, const Experiment *experiment, GError **error)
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
    json_put_number_at(out, "cost", experiment->cost);
    json_put_key(out, "best");
    return json_view_result(out, experiment, &tally.best, error);
}

void json_view_whereabouts(GString *out, const Experiment *experiment)
{
    json_put_text_at(out, "folder", experiment->folder);
    bool is_running = experiment->state == RUN_RUNNING;
    json_put_text_at(out, "host", is_running ? experiment->driver.host : NULL);
    json_put_number_at(out, "pid",
                       is_running && !experiment->away ? experiment->driver.pid : (double)NAN);
    put_away(out, experiment->away);
}

bool json_view_experiment(GString *out, const Experiment *experiment, GError **error)
{
    if (!json_view_open_experiment(out, experiment, error))
        return false;
    json_view_whereabouts(out, experiment);
    g_string_append_c(out, '}');
    return true;
}
