#include "search/pbt.h"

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
    guint n_better; /* members that beat it; G_MAXUINT when it has no score */
} Ranked;

static Rng rng_for(const Spec *spec, guint64 generation, guint trial)
{
    return rng_stream(rng_mix(~spec->seed) + generation, trial);
}

static double loss_of(const Spec *spec, const Member *member, guint objective)
{
    return spec->objectives[objective].maximize ? -member->scores[objective]
                                                : member->scores[objective];
}

/* An objective that no member has printed yet is left out. */
typedef struct {
    guint indices[OBJECTIVES_MAX];
    guint count;
} Known;

static Known find_known(const Spec *spec, const Member *members, guint count)
{
    Known known = {0};
    for (guint i = 0; i < spec->n_objectives; i++) {
        guint member = 0;
        while (member < count && isnan(members[member].scores[i]))
            member++;
        if (member < count)
            known.indices[known.count++] = i;
    }
    return known;
}

static bool is_scored(const Known *known, const Member *member)
{
    for (guint i = 0; i < known->count; i++)
        if (isnan(member->scores[known->indices[i]]))
            return false;
    return true;
}

static bool beats(const Spec *spec, const Known *known, const Member *a, const Member *b)
{
    bool is_better = false;
    for (const guint *at = known->indices; at < known->indices + known->count; at++) {
        if (!(loss_of(spec, a, *at) <= loss_of(spec, b, *at)))
            return false;
        is_better |= loss_of(spec, a, *at) < loss_of(spec, b, *at);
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
    Known known = find_known(spec, members, count);
    g_autofree Ranked *ranked = g_new0(Ranked, count);
    for (guint i = 0; i < count; i++) {
        ranked[i] = (Ranked){members[i], is_scored(&known, &members[i]) ? 0 : G_MAXUINT};
        for (guint j = 0; j < count; j++)
            ranked[i].n_better += beats(spec, &known, &members[j], &members[i]);
    }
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
    double unit = param_to_unit(param, value);
    unit += sign * (NUDGE_MIN + (NUDGE_MAX - NUDGE_MIN) * rng_unit(rng));
    double moved = param_from_unit(param, CLAMP(unit, 0, 1));
    double count = param_count(param);
    if (moved != value || isinf(count))
        return moved;
    double neighbour = param_index_of(param, value) + sign;
    return param_value_at(param, CLAMP(neighbour, 0, count - 1));
}

static double vary(const Param *param, double value, Rng *rng)
{
    if (isnan(value) || (!param->fixed && rng_unit(rng) < REDRAW_ODDS))
        return param_from_unit(param, rng_unit(rng));
    bool has_order = param_is_range(param) || param->ordered;
    return has_order && !param->fixed ? nudge(param, value, rng) : value;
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
