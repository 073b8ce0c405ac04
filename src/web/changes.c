#include "web/changes.h"

#include "base/json.h"
#include "view/json_view.h"
#include "view/setup_view.h"
#include "web/routes.h"

bool changes_read_since(Exchange *exchange, guint64 *since)
{
    *since = 0;
    return exchange_number(exchange, "since", 0, G_MAXINT64, since);
}

bool changes_put(GString *out, const Experiment *experiment, guint64 since, guint most,
                 GError **error)
{
    /* A revision from the future is that of an earlier experiment of the same name. */
    TrialQuery query = {.after_revision = since <= experiment->revision ? since : 0};
    if (!experiment_revision_after(experiment, query.after_revision, most, &query.until_revision,
                                   error))
        return false;
    g_string_append(out, "{\"experiment\": ");
    if (!setup_view_experiment(out, experiment, error))
        return false;
    json_put_number_at(out, "revision", (double)query.until_revision);
    json_put_bool_at(out, "more", query.until_revision < experiment->revision);
    g_string_append(out, ", \"trials\": [");
    if (query.until_revision > 0 && !json_view_trials(out, experiment, query, error))
        return false;

    /* When a tuner dies, its active trials come to show as waiting with no change to the store. */
    query = (TrialQuery){.until_revision = query.after_revision, .is_stored_active = true};
    bool may_be_stale = experiment->state != RUN_RUNNING && query.until_revision > 0;
    if (may_be_stale && !json_view_trials(out, experiment, query, error))
        return false;
    g_string_append(out, "]}");
    return true;
}

void route_changes(Exchange *exchange, const Experiment *experiment)
{
    guint64 since;
    if (changes_read_since(exchange, &since))
        changes_put(exchange->reply, experiment, since, CHANGES_MAX, &exchange->error);
}
