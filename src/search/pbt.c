#include "search/pbt.h"

#include "search/loss.h"
#include "search/rng.h"
#include "spec/conditions.h"

#include <string.h>

enum { REPLACED_ONE_IN = 4, DRAWS_MAX = 200 };
static const double REDRAW_ODDS = 0.25;
/* Shares of a range, on its own scale. The paper's factors of 0.8 and 1.2 would need dozens of
 * generations to cross a range of several decades, and cannot leave 0. */
static const double NUDGE_MIN = 0.05, NUDGE_MAX = 0.2;

typedef struct {
    Member member;
    double losses[OBJECTIVES_MAX];
    guint n_better; /* members that beat it; G_MAXUINT when it has no score */
} Ranked;

static Rng rng_for(const Spec *spec, guint64 generation, guint trial)
{
    return rng_stream(rng_mix(~spec->seed) + generation, trial);
}

/* An objective that no member has printed yet counts as a tie. */
static void fill_losses(const Spec *spec, guint objective, Ranked *ranked, guint count)
{
    bool is_known = false;
    for (guint i = 0; i < count; i++)
        is_known |= !isnan(ranked[i].member.scores[objective]);
    for (Ranked *at = ranked; is_known && at < ranked + count; at++) {
        at->losses[objective] = loss_of(spec, objective, at->member.scores[objective]);
        if (isnan(at->losses[objective]))
            at->n_better = G_MAXUINT;
    }
}

/* Never, if either lacks a score. */
static bool beats(const Spec *spec, const Ranked *a, const Ranked *b)
{
    bool is_better = false;
    for (guint o = 0; o < spec->n_objectives; o++) {
        if (!(a->losses[o] <= b->losses[o]))
            return false;
        is_better |= a->losses[o] < b->losses[o];
    }
    return is_better;
}

static int compare_ranks(const void *left, const void *right)
{
    const Ranked *a = left, *b = right;
    if (a->n_better != b->n_better)
        return a->n_better < b->n_better ? -1 : 1;
    return a->member.trial < b->member.trial ? -1 : 1;
}

void pbt_select(const Spec *spec, guint64 generation, Member *members, guint count)
{
    g_autofree Ranked *ranked = g_new0(Ranked, count);
    for (guint i = 0; i < count; i++)
        ranked[i].member = members[i];
    for (guint o = 0; o < spec->n_objectives; o++)
        fill_losses(spec, o, ranked, count);
    for (guint i = 0; i < count; i++)
        for (guint j = 0; j < count; j++)
            ranked[i].n_better += beats(spec, &ranked[j], &ranked[i]);
    qsort(ranked, count, sizeof *ranked, compare_ranks);

    guint quarter = MAX(count / REPLACED_ONE_IN, 1), n_donors = 0;
    g_autofree guint *donors = g_new(guint, quarter);
    for (guint i = 0; i < count; i++) {
        Member *member = &members[i];
        *member = ranked[i].member;
        member->donor = 0;
        bool has_score = ranked[i].n_better != G_MAXUINT;
        bool is_poor = !has_score || (i >= count - quarter && ranked[i].n_better > 0);
        Rng rng = rng_for(spec, ~generation, member->trial);
        if (is_poor && n_donors > 0)
            member->donor = donors[rng_bits(&rng) % n_donors];
        else if (!is_poor && member->can_give && n_donors < quarter)
            donors[n_donors++] = member->trial;
    }
}

static double nudge(const Param *param, double value, Rng *rng)
{
    double sign = rng_unit(rng) < 0.5 ? -1 : 1;
    return param_moved(param, value, sign * (NUDGE_MIN + (NUDGE_MAX - NUDGE_MIN) * rng_unit(rng)));
}

static double vary(const Param *param, double value, Rng *rng)
{
    if (isnan(value) || (!param->fixed && rng_unit(rng) < REDRAW_ODDS))
        return param_draw(param, rng_unit(rng));
    return param_is_ordered(param) && !param->fixed ? nudge(param, value, rng) : value;
}

/* A `when` may switch a fixed parameter on or off, which changes it too. */
static bool keeps_fixed(const Space *space, const double *from, const double *to)
{
    for (guint i = 0; i < space->n_params; i++)
        if (space->params[i].fixed && isnan(from[i]) != isnan(to[i]))
            return false;
    return true;
}

void pbt_explore(const Spec *spec, guint64 generation, guint trial, PointFilter *filter, void *data,
                 double *point)
{
    const Space *space = &spec->space;
    Rng rng = rng_for(spec, generation, trial);
    g_autofree double *changed = g_new(double, space->n_params + 1);
    for (guint draw = 0; draw < DRAWS_MAX; draw++) {
        for (guint i = 0; i < space->n_params; i++)
            changed[i] = vary(&space->params[i], point[i], &rng);
        conditions_settle(spec, changed);
        if (!space_same_point(space, point, changed) && keeps_fixed(space, point, changed) &&
            conditions_allow(spec, changed) && filter(changed, data)) {
            memcpy(point, changed, space->n_params * sizeof *point);
            return;
        }
    }
}
