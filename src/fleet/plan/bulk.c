/* Sequential value correction: each kind of process has a value, and the machine that holds most
 * value for its price is bought as often as it can be filled. After a round, the values move
 * towards what the processes turned out to cost, so those that packed badly go first next time. */
#include "fleet/plan/bulk.h"

#include <math.h>
#include <string.h>

enum { ROUNDS_MAX = 24 };

typedef struct {
    const Puzzle *puzzle;
    const Packing *packing;
    double values[GROUPS_MAX];
    bool balances; /* else a machine takes each kind in turn, as many as fit */
    gint64 steps;

    guint left[GROUPS_MAX];
    guint *types_left;
    double paid[GROUPS_MAX];
} Round;

/* What a process costs on machines that hold nothing else. */
static double lone_price(const Packing *packing, const Need *need, guint count)
{
    double least = G_MAXFLOAT;
    for (guint i = 0; i < packing->n_offered; i++) {
        guint type = packing->by_price[i];
        if (packing_suits(packing, type, need))
            least = fmin(least, packing->input->types[type].price /
                                    space_count(&packing->empty[type], need, count));
    }
    return least;
}

/* The group that gives most value for the share that it takes of what is scarcest; or -1. */
static int next_group(Round *round, const Space *space, const Pattern *pattern)
{
    int best = -1;
    double most = -1;
    for (guint group = 0; group < round->puzzle->n_groups; group++) {
        const Need *need = round->puzzle->needs[group];
        if (pattern->counts[group] == round->left[group] || !space_holds(space, need))
            continue;
        if (!round->balances)
            return (int)group;
        double share = 1e-9;
        for (guint kind = 0; kind < need->n_kinds; kind++)
            if (need->each->of[kind] > 0)
                share = MAX(share,
                            need->each->of[kind] / MAX(space->free.of[kind], need->each->of[kind]));
        if (round->values[group] / share > most) {
            most = round->values[group] / share;
            best = (int)group;
        }
    }
    return best;
}

/* Returns the pattern's value. */
static double fill(Round *round, Pattern *pattern, guint first)
{
    Space space = round->packing->empty[pattern->type];
    double value = 0;
    for (int group = (int)first; group >= 0; group = next_group(round, &space, pattern)) {
        const Need *need = round->puzzle->needs[group];
        guint count = space_count(&space, need, round->left[group] - pattern->counts[group]);
        count -= round->balances ? count / 2 : 0;
        space_take(&space, need, count);
        pattern->counts[group] += count;
        value += count * round->values[group];
        round->steps += 1 + round->puzzle->n_groups / 2;
    }
    return value;
}

/* For machines that hold some of the group `first`. They are 0 if none can be bought. */
static Series next_series(Round *round, guint first)
{
    const Packing *packing = round->packing;
    const Need *need = round->puzzle->needs[first];
    Series best = {0};
    double best_rate = INFINITY;
    for (guint i = 0; i < packing->n_offered; i++) {
        guint type = packing->by_price[i];
        if (!round->types_left[type] || !packing_suits(packing, type, need))
            continue;
        Pattern pattern = {.type = (int)type};
        double rate = packing->input->types[type].price / fill(round, &pattern, first);
        if (rate < best_rate) {
            best = (Series){pattern, round->types_left[type]};
            best_rate = rate;
        }
    }
    for (guint group = 0; group < round->puzzle->n_groups; group++)
        if (best.pattern.counts[group] > 0)
            best.times = MIN(best.times, round->left[group] / best.pattern.counts[group]);
    for (guint group = 0; best.times > 0 && group < round->puzzle->n_groups; group++) {
        guint count = best.times * best.pattern.counts[group];
        round->left[group] -= count;
        round->paid[group] += count * round->values[group] * best_rate;
    }
    return best;
}

/* Returns the price of `all`, which is INFINITY if the limits were not kept. */
static double play(Round *round, GArray *all)
{
    const Puzzle *puzzle = round->puzzle;
    const PlanInput *input = round->packing->input;
    memcpy(round->left, puzzle->counts, sizeof round->left);
    memcpy(round->types_left, puzzle->types_left, input->n_types * sizeof(guint));
    memset(round->paid, 0, sizeof round->paid);
    double price = 0, n_machines = 0;
    for (guint first = 0; first < puzzle->n_groups; first++)
        while (round->left[first] > 0) {
            Series series = next_series(round, first);
            if (series.times == 0)
                return INFINITY;
            g_array_append_val(all, series);
            round->types_left[series.pattern.type] -= series.times;
            price += series.times * input->types[series.pattern.type].price;
            n_machines += series.times;
        }
    for (guint group = 0; group < puzzle->n_groups; group++)
        round->values[group] =
            (round->values[group] + round->paid[group] / puzzle->counts[group]) / 2;
    return n_machines <= puzzle->machines_left ? price : INFINITY;
}

GArray *bulk_solve(const Puzzle *puzzle, const Packing *packing, gint64 *steps_left)
{
    g_autofree guint *types_left = g_new(guint, packing->input->n_types);
    Round round = {puzzle, packing, .types_left = types_left};
    for (guint group = 0; group < puzzle->n_groups; group++)
        round.values[group] = lone_price(packing, puzzle->needs[group], puzzle->counts[group]);
    GArray *best = NULL;
    double price_max = puzzle->price_max;
    for (guint i = 0; i < ROUNDS_MAX && round.steps < *steps_left / 3; i++) {
        g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Series));
        round.balances = i % 3 != 0;
        double price = play(&round, all);
        if (price > price_max)
            continue;
        price_max = price;
        g_clear_pointer(&best, g_array_unref);
        best = g_steal_pointer(&all);
    }
    *steps_left -= round.steps;
    return best;
}
