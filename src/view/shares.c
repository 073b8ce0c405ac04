#include "view/shares.h"

#include "base/json.h"
#include "search/loss.h"

Importance shares_of(const Spec *spec, const Results *results, guint objective, guint most)
{
    guint count = results->scored->len;
    g_autofree double *losses = g_new(double, count);
    for (guint i = 0; i < count; i++) {
        double score = g_array_index(results->scored, PointResult, i).scores[objective];
        losses[i] = loss_of(spec, objective, score);
    }
    return importance_of(&spec->space, (double *)results->points->data, losses, count, most);
}

static int compare_shares(const void *a, const void *b, void *shares)
{
    double difference =
        ((double *)shares)[*(const guint *)b] - ((double *)shares)[*(const guint *)a];
    return (difference > 0) - (difference < 0);
}

GArray *shares_rank(const Space *space, double *shares)
{
    GArray *order = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i < space->n_params; i++)
        if (param_varies(&space->params[i]))
            g_array_append_val(order, i);
    g_array_sort_with_data(order, compare_shares, shares);
    return order;
}

void shares_put_json(GString *out, const Spec *spec, guint objective, guint count,
                     const Importance *importance)
{
    g_autoptr(GArray) order = shares_rank(&spec->space, importance->shares);
    g_string_append_c(out, '{');
    json_put_text_at(out, "objective", spec->objectives[objective].name);
    json_put_number_at(out, "results", count);
    json_put_number_at(out, "fit", importance->fit);
    g_string_append(out, ", \"importance\": {");
    for (const guint *i = (guint *)order->data; i < (guint *)order->data + order->len; i++)
        json_put_number_at(out, spec->space.params[*i].name, importance->shares[*i]);
    g_string_append(out, "}}");
}

bool shares_put_all(GString *out, const Experiment *experiment, GError **error)
{
    g_auto(Results) results = {0};
    if (!experiment_results(experiment, &results, error))
        return false;
    const Spec *spec = experiment->spec;
    guint count = results.scored->len;
    g_string_append(out, "{\"objectives\": [");
    for (guint i = 0; count >= IMPORTANCE_RESULTS_MIN && i < spec->n_objectives; i++) {
        Importance importance = shares_of(spec, &results, i, G_MAXUINT);
        shares_put_json(json_next_item(out), spec, i, count, &importance);
        g_free(importance.shares);
    }
    g_string_append(out, "]}");
    return true;
}
