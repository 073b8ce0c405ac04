/* The first untried point, in the order of nested loops with the last parameter innermost.
 *
 * The cursor passes only points that are refused for good. So it never has to go back, and a whole
 * run costs one walk over the points that were tried. */
#include "search/strategy.h"

#include <float.h>

typedef struct {
    bool used_up;
    /* For each parameter: an index, or a unit for a float that has no step. */
    double cursor[];
} Grid;

static void *grid_create(const Spec *spec)
{
    return g_malloc0(sizeof(Grid) + spec->space.n_params * sizeof(double));
}

static double value_at(const Param *param, double place)
{
    return isinf(param_count(param)) ? param_from_unit(param, place) : param_value_at(param, place);
}

/* A float with no step still has only so many values, and a very narrow one has few. This bisects
 * for the next. */
static bool advance_float(const Param *param, double *unit)
{
    double value = param_from_unit(param, *unit), same = *unit;
    *unit = 1;
    while (*unit - same > DBL_EPSILON) {
        double middle = (same + *unit) / 2;
        if (param_from_unit(param, middle) > value)
            *unit = middle;
        else
            same = middle;
    }
    return param_from_unit(param, *unit) > value;
}

/* False after the last point. */
static bool advance(const Space *space, double *cursor)
{
    for (guint i = space->n_params; i-- > 0;) {
        double count = param_count(&space->params[i]);
        if (isinf(count) ? advance_float(&space->params[i], &cursor[i]) : ++cursor[i] < count)
            return true;
        cursor[i] = 0;
    }
    return false;
}

static bool grid_propose(void *state, Request *request, double *point)
{
    Grid *grid = state;
    const Space *space = request->history->space;
    for (; !grid->used_up; grid->used_up = !advance(space, grid->cursor)) {
        for (guint i = 0; i < space->n_params; i++)
            point[i] = value_at(&space->params[i], grid->cursor[i]);
        if (history_admits(request->history, point))
            return true;
    }
    return false;
}

const Strategy grid_strategy = {.propose = grid_propose, .create = grid_create, .destroy = g_free};
