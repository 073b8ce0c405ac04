/* The routes that read results from the store. */
#include "web/routes.h"

#include "base/json.h"
#include "store/home.h"
#include "view/command_line.h"
#include "view/json_view.h"
#include "view/setup_view.h"
#include "view/shares.h"
#include "web/changes.h"

#include <string.h>

enum { TRIALS_DEFAULT = 1000, CURVES_MAX = 500, POINTS_DEFAULT = 1000 };

static void put_listed(GString *out, const char *folder)
{
    size_t mark = out->len;
    g_autoptr(GError) error = NULL;
    g_autoptr(Experiment) experiment = experiment_open(folder, &error);
    if (experiment && json_view_experiment(out, experiment, &error))
        return;
    g_string_append_c(g_string_truncate(out, mark), '{');
    json_put_text_at(out, "name", strrchr(folder, '/') + 1);
    json_put_text_at(out, "error", error->message);
    g_string_append_c(out, '}');
}

void route_experiments(Exchange *exchange, const Experiment *none G_GNUC_UNUSED)
{
    g_autofree char *home = home_path();
    g_autoptr(GPtrArray) folders = home_list();
    GString *out = g_string_append(exchange->reply, "{\"experiments\": [");
    for (guint i = 0; i < folders->len; i++)
        put_listed(json_next_item(out), folders->pdata[i]);
    g_string_append_c(out, ']');
    json_put_text_at(out, "home", home);
    g_string_append_c(out, '}');
}

void route_experiment(Exchange *exchange, const Experiment *experiment)
{
    setup_view_experiment(exchange->reply, experiment, &exchange->error);
}

static bool read_trial_query(Exchange *exchange, TrialQuery *query)
{
    const char *state = exchange_text(exchange, "state"), *order = exchange_text(exchange, "order");
    guint64 after = 0, limit = TRIALS_DEFAULT;
    if (!exchange_number(exchange, "after", 0, G_MAXUINT, &after) ||
        !exchange_number(exchange, "limit", 1, CHANGES_MAX, &limit))
        return false;
    *query = (TrialQuery){.after_id = after, .limit = limit, .best_first = order};
    if (order && !g_str_equal(order, "best"))
        return exchange_refuse(exchange, HTTP_BADREQUEST,
                               "order: there is only 'best'; leave it out for the order of ids");
    return !state || trial_states_read(state, "state", &query->state_mask, &exchange->error);
}

void route_trials(Exchange *exchange, const Experiment *experiment)
{
    TrialQuery query;
    if (!read_trial_query(exchange, &query))
        return;
    g_string_append(exchange->reply, "{\"trials\": [");
    json_view_trials(exchange->reply, experiment, query, &exchange->error);
    g_string_append(exchange->reply, "]}");
}

TrialRecord *route_find_trial(Exchange *exchange, const Experiment *experiment)
{
    TrialRecord *record = experiment_trial(experiment, exchange->trial, &exchange->error);
    if (g_error_matches(exchange->error, BESOM_ERROR, ERROR_MISTAKE))
        exchange->status = HTTP_NOTFOUND;
    return record;
}

void route_trial(Exchange *exchange, const Experiment *experiment)
{
    g_autoptr(TrialRecord) record = route_find_trial(exchange, experiment);
    if (!record)
        return;
    g_autofree char *command = record->n_stages ? NULL : command_line_of(experiment, record, false);
    json_view_open_trial(exchange->reply, experiment->spec, record, NULL);
    json_put_text_at(exchange->reply, "command", command);
    g_string_append_c(exchange->reply, '}');
}

void route_curves(Exchange *exchange, const Experiment *experiment)
{
    const char *given = exchange_text(exchange, "trials");
    g_auto(GStrv) ids = g_strsplit(given ? given : "", ",", CURVES_MAX);
    guint64 points = POINTS_DEFAULT;
    if (!exchange_number(exchange, "points", 2, G_MAXUINT, &points))
        return;
    GString *out = g_string_append(exchange->reply, "{\"curves\": [");
    for (char **text = ids; *text && !exchange->error; text++) {
        guint64 id = 0;
        if (g_ascii_string_to_unsigned(*text, 10, 1, G_MAXUINT, &id, NULL))
            json_view_curves(out, experiment, id, points, &exchange->error);
        else
            exchange_refuse(exchange, HTTP_BADREQUEST,
                            "trials: expected up to %d ids, as in trials=3,7, but got '%.40s'",
                            CURVES_MAX, *text);
    }
    g_string_append(out, "]}");
}

void route_best(Exchange *exchange, const Experiment *experiment)
{
    json_view_front(exchange->reply, experiment, &exchange->error);
}

void route_importance(Exchange *exchange, const Experiment *experiment)
{
    shares_put_all(exchange->reply, experiment, &exchange->error);
}
