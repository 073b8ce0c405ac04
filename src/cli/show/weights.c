#include "cli/show/weights.h"

#include "cli/show/style.h"

#include <math.h>

/* With few values, every one is near an end. A few results tell what is idle, and quickly. */
enum { EDGE_VALUES_MIN = 4, EDGE_RESULTS_MAX = 300 };
static const double EDGE_WIDTH = 0.03, SHARE_THAT_MATTERS = 0.05;

Importance weights_of(const Spec *spec, const Results *results, guint objective, guint most)
{
    guint count = MIN(results->scored->len, most), n_params = spec->space.n_params;
    g_autofree double *losses = g_new(double, count);
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint i = 0; i < count; i++) {
        gsize at = (gsize)i * results->scored->len / count;
        double score = g_array_index(results->scored, PointResult, at).scores[objective];
        losses[i] = spec->objectives[objective].maximize ? -score : score;
        if (n_params > 0)
            g_array_append_vals(points, (double *)results->points->data + at * n_params, n_params);
    }
    return importance_of(&spec->space, (double *)points->data, losses, count);
}

/* -1 at the low end, 1 at the high end, else 0. */
static int edge_of(const Param *param, double value)
{
    double count = param_count(param);
    if (isnan(value) || count < EDGE_VALUES_MIN || !(param_is_range(param) || param->ordered))
        return 0;
    double unit = param_to_unit(param, value);
    double index = isfinite(count) ? param_index_of(param, value) : NAN;
    return (unit > 1 - EDGE_WIDTH || index == count - 1) - (unit < EDGE_WIDTH || index == 0);
}

/* Sets each parameter's edge, and returns how many have one; -1 on an error. */
static int find_edges(const Experiment *experiment, const GArray *front, int *edges, GError **error)
{
    const Space *space = &experiment->spec->space;
    int count = 1;
    for (guint at = 0; at < front->len && count > 0; at++) {
        g_autoptr(TrialRecord) record =
            experiment_result_trial(experiment, &g_array_index(front, PointResult, at), error);
        if (!record)
            return -1;
        count = 0;
        for (guint i = 0; i < space->n_params; i++) {
            int edge = edge_of(&space->params[i], record->point[i]);
            edges[i] = at == 0 || edge == edges[i] ? edge : 0;
            count += edges[i] != 0;
        }
    }
    return count;
}

bool weights_print_edges(const Experiment *experiment, const GArray *front, GError **error)
{
    const Spec *spec = experiment->spec;
    g_autofree int *edges = g_new0(int, spec->space.n_params + 1);
    int n_edges = find_edges(experiment, front, edges, error);
    g_auto(Results) results = {0};
    if (n_edges <= 0 || !experiment_results(experiment, &results, error))
        return n_edges == 0;

    bool can_weigh = results.scored->len >= IMPORTANCE_RESULTS_MIN;
    g_autofree double *shares = g_new0(double, spec->space.n_params + 1);
    for (guint objective = 0; can_weigh && objective < spec->n_objectives; objective++) {
        g_autofree double *these = weights_of(spec, &results, objective, EDGE_RESULTS_MAX).shares;
        for (guint i = 0; i < spec->space.n_params; i++)
            shares[i] = fmax(shares[i], these[i]);
    }
    const Style *style = style_for(stdout);
    for (guint i = 0; i < spec->space.n_params; i++)
        if (edges[i] && (!can_weigh || shares[i] >= SHARE_THAT_MATTERS))
            printf("%snote:%s the best %s lies at the %s edge of its range; a wider one may do "
                   "better\n",
                   style->warning, style->off, spec->space.params[i].name,
                   edges[i] < 0 ? "low" : "high");
    return true;
}
