#include "cli/show/edges.h"

#include "cli/show/style.h"
#include "view/shares.h"

#include <math.h>

/* With few values, every one is near an end. A few results tell what is idle, and quickly. */
enum { EDGE_VALUES_MIN = 4, EDGE_RESULTS_MAX = 300 };
static const double EDGE_WIDTH = 0.03, SHARE_THAT_MATTERS = 0.05;

/* A range that starts at 0, or a share that ends at 1, can seldom be made wider there. */
static bool is_natural_end(const Param *param, int edge)
{
    if (!param_is_range(param))
        return edge < 0 && param->choices[0].number == 0;
    return edge < 0 ? param->low == 0 : param->high == 1 && param->low >= 0;
}

/* -1 at the low end, 1 at the high end, else 0. */
static int edge_of(const Param *param, double value)
{
    double count = param_count(param);
    if (isnan(value) || count < EDGE_VALUES_MIN || !param_is_ordered(param))
        return 0;
    double unit = param_to_unit(param, value);
    double index = isfinite(count) ? param_index_of(param, value) : NAN;
    int edge = (unit > 1 - EDGE_WIDTH || index == count - 1) - (unit < EDGE_WIDTH || index == 0);
    return is_natural_end(param, edge) ? 0 : edge;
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

bool edges_print(const Experiment *experiment, const GArray *front, GError **error)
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
        g_autofree double *these = shares_of(spec, &results, objective, EDGE_RESULTS_MAX).shares;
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
