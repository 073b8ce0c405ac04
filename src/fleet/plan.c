/* First all processes are placed, the largest first. If the limits do not allow that, trials are
 * admitted in their order instead. Then an exact search makes the result cheaper: all of it when
 * it is small, and else by repeated patterns and a few machines at a time. */
#include "fleet/plan.h"

#include "fleet/plan/greedy.h"
#include "fleet/plan/repack.h"

enum {
    /* Of the exact search: a few milliseconds, less what the first placing takes. */
    STEPS = 150000,
    STEPS_PER_NEED = 14,
    NEEDS_TO_SIFT_ROOMS = 32,
};

typedef struct {
    const PlanInput *input;
    Packing packing;
    Need *needs;   /* demand after demand, each in the order of need_compare */
    guint *starts; /* of each demand's needs, and then their end */
    bool *is_hopeless;
    guint *unserved;
    Outlook outlook;
} Planner;

/* The least that a unit of each resource costs on any type. */
static Shape unit_prices(const PlanInput *input)
{
    Shape prices = {0};
    for (guint kind = 0; kind < SHAPE_KINDS; kind++)
        for (const PlanType *type = input->types; type < input->types + input->n_types; type++) {
            double price = type->shape.of[kind] > 0 ? type->price / type->shape.of[kind] : 0;
            if (price > 0 && (price < prices.of[kind] || prices.of[kind] == 0))
                prices.of[kind] = price;
        }
    return prices;
}

static Need appraise(const Packing *packing, const PlanBundle *bundle, const Shape *prices)
{
    Need need = need_of(bundle);
    need.worth = 1e-12; /* even a process that takes nothing needs some machine */
    for (guint kind = 0; kind < need.n_kinds; kind++)
        need.worth += prices->of[kind] * need.each->of[kind];
    need.may_buy_gpus = true;
    bool needs_gpus = need.gpus || need.parts;
    for (guint type = 0; !needs_gpus && need.may_buy_gpus && type < packing->input->n_types; type++)
        need.may_buy_gpus =
            packing_has_gpus(packing, type) || !space_holds(&packing->empty[type], &need);
    return need;
}

static void list_needs(Planner *planner)
{
    const PlanInput *input = planner->input;
    Shape prices = unit_prices(input);
    gsize count = 1;
    for (guint i = 0; i < input->n_demands; i++)
        count += input->demands[i].n_bundles;
    Need *end = planner->needs = g_new0(Need, count);
    for (guint i = 0; i < input->n_demands; i++) {
        const PlanDemand *demand = &input->demands[i];
        Need *start = end;
        for (guint bundle = 0; demand->count > 0 && bundle < demand->n_bundles; bundle++) {
            if (demand->bundles[bundle].count == 0)
                continue;
            Need need = appraise(&planner->packing, &demand->bundles[bundle], &prices), *at = end++;
            for (; at > start && need_compare(&need, at - 1) < 0; at--)
                *at = at[-1];
            *at = need;
        }
        planner->starts[i + 1] = end - planner->needs;
    }
}

/* Most rooms of a busy cluster are of no use, and would only hide the others from the search. */
static bool may_be_of_use(const Planner *planner, const Shape *room)
{
    guint n_needs = planner->starts[planner->input->n_demands];
    Space space = space_of(room);
    for (guint i = 0; i < n_needs; i++)
        if (n_needs > NEEDS_TO_SIFT_ROOMS || space_holds(&space, &planner->needs[i]))
            return true;
    return false;
}

/* Those without GPUs are filled first. */
static void add_rooms(Planner *planner)
{
    const Shape *rooms = planner->input->rooms;
    for (int has_gpus = 0; has_gpus < 2; has_gpus++)
        for (guint room = 0; room < planner->input->n_rooms; room++)
            if ((rooms[room].of[SHAPE_GPUS] > 0) == has_gpus &&
                may_be_of_use(planner, &rooms[room]))
                packing_add_room(&planner->packing, room);
}

static bool fits_somewhere(const Packing *packing, const Need *need)
{
    for (guint i = packing->n_offered; i-- > 0;)
        if (space_holds(&packing->empty[packing->by_price[i]], need))
            return true;
    return packing_find(packing, need, 0) < packing->machines->len;
}

static void rule_out_hopeless(Planner *planner)
{
    for (guint i = 0; i < planner->input->n_demands; i++)
        for (guint need = planner->starts[i]; need < planner->starts[i + 1]; need++)
            planner->is_hopeless[i] |= !fits_somewhere(&planner->packing, &planner->needs[need]);
}

/* With a `sign` of -1, takes the demand's unserved trials out of the outlook. */
static void expect(Planner *planner, guint demand, double sign)
{
    for (guint i = planner->starts[demand]; i < planner->starts[demand + 1]; i++)
        outlook_add(&planner->outlook, &planner->needs[i],
                    sign * planner->unserved[demand] * planner->needs[i].per_trial);
}

static void expect_all(Planner *planner)
{
    planner->outlook = (Outlook){0};
    for (guint i = 0; i < planner->input->n_demands; i++)
        if (!planner->is_hopeless[i])
            expect(planner, i, 1);
}

typedef struct {
    const Need *need;
    guint64 count;
} Batch;

static int compare_batches(const void *a, const void *b)
{
    return need_compare(((const Batch *)a)->need, ((const Batch *)b)->need);
}

/* Places all that is not hopeless, or nothing. */
static bool place_largest_first(Planner *planner)
{
    guint n_demands = planner->input->n_demands;
    g_autoptr(GArray) batches =
        g_array_sized_new(FALSE, FALSE, sizeof(Batch), planner->starts[n_demands]);
    for (guint i = 0; i < n_demands; i++)
        for (guint at = planner->starts[i]; !planner->is_hopeless[i] && at < planner->starts[i + 1];
             at++) {
            const Need *need = &planner->needs[at];
            Batch batch = {need, (guint64)planner->unserved[i] * need->per_trial};
            g_array_append_val(batches, batch);
        }
    g_array_sort(batches, compare_batches);
    expect_all(planner);
    Packing *packing = &planner->packing;
    for (guint i = 0; i < batches->len; i++) {
        const Batch *batch = &g_array_index(batches, Batch, i);
        outlook_add(&planner->outlook, batch->need, -(double)batch->count);
        if (greedy_place(packing, batch->need, batch->count, 0, &planner->outlook))
            continue;
        for (guint index = packing->machines->len; index-- > 0;)
            packing_empty(packing, index);
        g_array_set_size(packing->loads, 0);
        return false;
    }
    for (guint i = 0; i < n_demands; i++)
        planner->unserved[i] *= planner->is_hopeless[i];
    return true;
}

/* Places `count` of the demand's trials, or nothing. */
static bool place_trials(Planner *planner, guint demand, guint count)
{
    packing_mark(&planner->packing);
    for (guint i = planner->starts[demand]; i < planner->starts[demand + 1]; i++) {
        const Need *need = &planner->needs[i];
        double n_later = (double)(planner->unserved[demand] - count) * need->per_trial;
        if (!greedy_place(&planner->packing, need, (guint64)count * need->per_trial, n_later,
                          &planner->outlook)) {
            packing_undo(&planner->packing);
            return false;
        }
    }
    planner->unserved[demand] -= count;
    return true;
}

static void admit(Planner *planner, guint demand, Repacker *repacker)
{
    guint *unserved = &planner->unserved[demand], start = planner->starts[demand];
    for (guint count = *unserved; *unserved > 0; count = MIN(count, *unserved)) {
        if (place_trials(planner, demand, count))
            continue;
        if (count > 1)
            count /= 2;
        else if (repack_to_admit(repacker, &planner->needs[start],
                                 planner->starts[demand + 1] - start))
            --*unserved;
        else
            return;
    }
}

static void admit_in_order(Planner *planner, Repacker *repacker)
{
    expect_all(planner);
    for (guint i = 0; i < planner->input->n_demands; i++) {
        if (planner->is_hopeless[i] || planner->unserved[i] == 0)
            continue;
        expect(planner, i, -1);
        admit(planner, i, repacker);
    }
}

static void pack(Planner *planner)
{
    gint64 steps = STEPS - (gint64)STEPS_PER_NEED * planner->starts[planner->input->n_demands];
    g_auto(Repacker) repacker = {&planner->packing, steps, NULL};
    if (!place_largest_first(planner)) {
        repacker.steps_left = steps / 2;
        admit_in_order(planner, &repacker);
        /* Money that this saves, and GPU machines that later trials bought, may serve more. */
        packing_shrink(&planner->packing);
        admit_in_order(planner, &repacker);
        repacker.steps_left += steps / 2;
    }
    packing_shrink(&planner->packing);
    repack_to_save(&repacker);
}

static void list_placements(const Packing *packing, GArray *placements)
{
    for (guint index = 0; index < packing->machines->len; index++) {
        const Machine *machine = packing_machine(packing, index);
        guint number =
            machine->type < 0 ? machine->room : packing->input->n_rooms + index - packing->n_rooms;
        for (const Load *load = packing_load(packing, machine->last_load); load;
             load = packing_load(packing, load->previous)) {
            PlanPlacement placement = {number, machine->type, load->count, load->need->each};
            g_array_append_val(placements, placement);
        }
    }
}

FleetPlan fleet_plan_placed(const PlanInput *input, GArray *placements)
{
    FleetPlan plan = {.unserved = g_new(guint, input->n_demands),
                      .is_used = g_new0(bool, input->n_rooms)};
    for (guint i = 0; i < input->n_demands; i++)
        plan.unserved[i] = input->demands[i].count;
    g_autofree guint *starts = g_new0(guint, input->n_demands + 1);
    g_autofree bool *is_hopeless = g_new0(bool, input->n_demands);
    Planner planner = {input, .starts = starts, .is_hopeless = is_hopeless,
                       .unserved = plan.unserved};
    Packing *packing = &planner.packing;
    packing_init(packing, input);
    list_needs(&planner);
    add_rooms(&planner);
    rule_out_hopeless(&planner);
    pack(&planner);

    plan.counts = g_steal_pointer(&packing->counts);
    for (guint type = 0; type < input->n_types; type++)
        plan.price += plan.counts[type] * input->types[type].price;
    for (guint index = 0; index < packing->n_rooms; index++)
        plan.is_used[packing_machine(packing, index)->room] =
            packing_machine(packing, index)->last_load >= 0;
    if (placements)
        list_placements(packing, placements);
    packing_clear(packing);
    g_free(planner.needs);
    return plan;
}

FleetPlan fleet_plan(const PlanInput *input)
{
    return fleet_plan_placed(input, NULL);
}

void fleet_plan_clear(FleetPlan *plan)
{
    g_clear_pointer(&plan->counts, g_free);
    g_clear_pointer(&plan->unserved, g_free);
    g_clear_pointer(&plan->is_used, g_free);
}
