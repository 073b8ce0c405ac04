/* Random draws: uniform on each parameter's own scale, or aimed at a niche of lawful points that is
 * too small to be hit that way. */
#include "search/niche.h"
#include "search/strategy.h"

/* So many tried points in a row mean that little of the space is left. */
enum { REPEATS_MAX = 32 };

static void draw_uniform(Request *request, bool only_ruling, double *point)
{
    const Space *space = request->history->space;
    for (guint i = 0; i < space->n_params; i++)
        if (!only_ruling || space->params[i].ruling)
            point[i] = param_draw(&space->params[i], rng_unit(&request->rng));
}

static bool random_propose(void *state G_GNUC_UNUSED, Request *request, double *point)
{
    Verdict verdict = VERDICT_TRIED;
    for (guint draw = 0, repeats = 0; draw < UNIFORM_DRAWS_MAX && repeats < REPEATS_MAX; draw++) {
        /* Only the ruling parameters are to blame for a point that is not lawful. */
        draw_uniform(request, verdict != VERDICT_TRIED, point);
        verdict = history_choose(request->history, point);
        if (verdict == VERDICT_LAWFUL)
            return true;
        repeats += verdict == VERDICT_TRIED;
    }
    return false;
}

/* Near a corner, or near an earlier trial, which was lawful. */
static void draw_in_niche(Request *request, double *point)
{
    const Space *space = request->history->space;
    const GPtrArray *samples = request->history->samples;
    Rng *rng = &request->rng;
    const Sample *anchor = NULL;
    if (samples->len > 0 && rng_unit(rng) < 0.5)
        anchor = samples->pdata[rng_bits(rng) % samples->len];

    Niche niche = niche_draw(rng);
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        if (!param->ruling)
            continue;
        double centre = anchor ? param_to_unit(param, anchor->point[i]) : NAN;
        point[i] = param_from_unit(param, niche_unit(&niche, rng, centre));
    }
}

static bool niche_propose(void *state G_GNUC_UNUSED, Request *request, double *point)
{
    if (!history_has_rules(request->history))
        return false;
    Verdict verdict = VERDICT_TRIED;
    for (guint draw = 0, repeats = 0; draw < NICHE_DRAWS_MAX && repeats < REPEATS_MAX; draw++) {
        if (verdict == VERDICT_TRIED)
            draw_uniform(request, false, point);
        draw_in_niche(request, point);
        verdict = history_judge(request->history, point);
        if (verdict == VERDICT_LAWFUL)
            return true;
        repeats += verdict == VERDICT_TRIED;
    }
    return false;
}

const Strategy random_strategy = {.propose = random_propose};
const Strategy niche_strategy = {.propose = niche_propose};
