/* Independent draws, uniform on each parameter's own scale. */
#include "search/strategy.h"

/* So many misses in a row mean that little of the space is left. */
enum { DRAWS_MAX = 32 };

static bool random_propose(void *state G_GNUC_UNUSED, Request *request, double *point)
{
    const Space *space = request->history->space;
    for (guint draw = 0; draw < DRAWS_MAX; draw++) {
        for (guint i = 0; i < space->n_params; i++)
            point[i] = param_from_unit(&space->params[i], rng_unit(&request->rng));
        if (history_admits(request->history, point))
            return true;
    }
    return false;
}

const Strategy random_strategy = {.propose = random_propose};
