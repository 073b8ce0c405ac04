#include "fleet/plan/greedy.h"

#include <math.h>

void outlook_add(Outlook *outlook, const Need *need, double count)
{
    Crowd *crowd = &outlook->by_right[need->may_buy_gpus];
    for (guint kind = 0; kind < need->n_kinds; kind++)
        crowd->total.of[kind] += count * need->each->of[kind];
    crowd->count += count;
    crowd->worth += count * need->worth;
}

/* The worth of what a new machine would come to hold. The crowd counts as so many average
 * processes, of which half a one is lost to their coming in pieces. */
static double worth_held(const Space *empty, const Need *need, guint count, const Crowd *crowd)
{
    double held = space_count(empty, need, count), share = 1;
    if (crowd->count < 1)
        return held * need->worth;
    for (guint kind = 0; kind < SHAPE_FIRST_CUSTOM; kind++) {
        double left = empty->free.of[kind] - held * need->each->of[kind];
        if (left < share * crowd->total.of[kind])
            share = MAX(left, 0) / crowd->total.of[kind];
    }
    share -= share < 1 ? 0.5 / crowd->count : 0;
    return held * need->worth + MAX(share, 0) * crowd->worth;
}

/* The best value for money among the types of which the limits allow enough for all that is to
 * come; failing that, the one that gets furthest within them. -1 if none can be bought. */
static int choose_type(const Packing *packing, const Need *need, double count,
                       const Outlook *outlook)
{
    guint machines_left = packing_machines_left(packing);
    double price_left = packing_price_left(packing);
    double all_worth =
        count * need->worth + outlook->by_right[0].worth + outlook->by_right[1].worth;
    double least_strain = INFINITY, least_rate = INFINITY;
    int best = -1;
    for (guint i = 0; machines_left > 0 && i < packing->n_offered; i++) {
        guint type = packing->by_price[i];
        const PlanType *offer = &packing->input->types[type];
        if (offer->price > price_left)
            break;
        if (packing->counts[type] == offer->most || !packing_suits(packing, type, need))
            continue;
        double held = worth_held(&packing->empty[type], need, (guint)MIN(count, G_MAXINT),
                                 &outlook->by_right[need->may_buy_gpus]);
        double rate = offer->price / held;
        double strain = MAX(all_worth * MAX(rate / price_left, 1 / (held * machines_left)), 1);
        /* Of two that are as good, the larger leaves fewer gaps. */
        if (best < 0 || strain < least_strain * (1 - 1e-9) ||
            (strain < least_strain * (1 + 1e-9) && rate < least_rate * (1 + 1e-9))) {
            best = (int)type;
            least_strain = strain;
            least_rate = rate;
        }
    }
    return best;
}

bool greedy_place(Packing *packing, const Need *need, guint64 count, double n_later,
                  const Outlook *outlook)
{
    for (guint index = 0; count > 0; index++) {
        index = packing_find(packing, need, index);
        if (index == packing->machines->len) {
            int type = choose_type(packing, need, (double)count + n_later, outlook);
            if (type < 0)
                return false;
            packing_buy(packing, type);
        }
        count -= packing_put(packing, index, need, (guint)MIN(count, G_MAXUINT));
    }
    return true;
}
