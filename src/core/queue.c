/* Waiting trials start oldest first, and later ones fill the gaps that those cannot use. A trial
 * that has been passed too often has room kept for it, so a big one is never starved. */
#include "core/state.h"

/* Finds where the trial would fit soonest: on the fewest of the least loaded GPUs. False when the
 * end of this run's own trials would not be enough, and so nothing is worth keeping for it. */
static bool plan_room(Core *core, const Ledger *ledger, const Demand *demand)
{
    Room idle = room_when_idle(&core->offer);
    idle.memory_free = core->memory_room;
    if (room_try(&idle, demand) != SHORT_OF_NOTHING)
        return false;
    GpuSet candidates = idle.open;
    for (idle.open = 0; room_take(&idle, demand, &core->kept) != SHORT_OF_NOTHING;) {
        GpuSet left = candidates & ~idle.open;
        guint lightest = gpu_set_pop(&left);
        while (left) {
            guint index = gpu_set_pop(&left);
            if (ledger->room.on[index].share > ledger->room.on[lightest].share)
                lightest = index;
        }
        idle.open |= GPU_BIT(lightest);
    }
    return true;
}

void queue_keep_room(const Core *core, const Ledger *ledger, Room *room)
{
    if (!core->starving)
        return;
    room_subtract(room, &core->kept, MAX(core->kept.pools[POOL_MEMORY], ledger->expected.memory));
    room->open &= ~core->kept.gpus;
}

typedef struct {
    Ledger ledger;
    Trial *passed[QUEUE_FRONT];
    guint n_passed;
} Pass;

static void count_overtaking(const Core *core, const Pass *pass, const Demand *demand)
{
    if (pass->n_passed == 0)
        return;
    Room idle = room_when_idle(&core->offer);
    double part = MAX(room_part(&idle, demand), 1.0 / core->sizing.parallel);
    for (guint i = 0; i < pass->n_passed; i++)
        pass->passed[i]->overtaken += part;
}

static void consider(Core *core, Pass *pass, Trial *trial)
{
    Ledger *ledger = &pass->ledger;
    Demand demand = ledger_demand(core, ledger, &trial->demand);
    Holding holding;
    Shortage shortage = room_take(&ledger->room, &demand, &holding);
    core->is_ramping |= shortage == SHORT_OF_FREE_MEMORY && ledger->is_guessing;
    if (shortage == SHORT_OF_NOTHING) {
        count_overtaking(core, pass, &demand);
        trial_start(core, trial, &holding);
        /* What is expected of the next depends on whether any is running. */
        if (core->active.length == 1) {
            *ledger = ledger_now(core);
            queue_keep_room(core, ledger, &ledger->room);
        }
        return;
    }
    pass->passed[pass->n_passed++] = trial;
    if (!core->starving && trial->overtaken >= OVERTAKEN_MAX && plan_room(core, ledger, &demand)) {
        core->starving = trial->record->id;
        queue_keep_room(core, ledger, &ledger->room);
    }
}

/* A point is asked for as late as can be, so that it profits from every result so far. It is chosen
 * before there is room only when needs follow from the values, or no result is still to come. */
static bool wants_suggestion(Core *core, const Ledger *ledger)
{
    if (core->is_suggesting || core->is_exhausted || !run_may_start(core) ||
        core->waiting.length >= MIN(core->sizing.lookahead, run_budget_left(core)))
        return false;
    Demand smallest = ledger_demand(core, ledger, &core->sizing.smallest);
    Shortage shortage = room_try(&ledger->room, &smallest);
    core->is_ramping |= shortage == SHORT_OF_FREE_MEMORY && ledger->is_guessing;
    return shortage == SHORT_OF_NOTHING ||
           (core->waiting.length == 0 &&
            (core->offer.resources->varies || core->active.length == 0));
}

void queue_advance(Core *core)
{
    core->starving = 0;
    core->is_ramping = false;
    if (!run_may_start(core))
        return;
    Pass pass = {.ledger = ledger_now(core)};
    for (GList *link = core->waiting.head, *next;
         link && pass.n_passed < QUEUE_FRONT && run_may_start(core); link = next) {
        next = link->next;
        consider(core, &pass, link->data);
    }
    if (wants_suggestion(core, &pass.ledger)) {
        core->is_suggesting = true;
        Action suggest = {ACTION_SUGGEST, .trial = core->last_id + 1};
        g_array_append_val(core->actions, suggest);
    }
}

const Demand *queue_dead_end(const Core *core)
{
    Room best = room_at_best(&core->offer);
    bool may_suggest = !core->is_exhausted &&
                       core->waiting.length < MIN(core->sizing.lookahead, run_budget_left(core));
    if (may_suggest && room_try(&best, &core->sizing.smallest) == SHORT_OF_NOTHING)
        return NULL;
    const GList *link = core->waiting.head;
    for (guint seen = 0; link && seen < QUEUE_FRONT; link = link->next, seen++)
        if (room_try(&best, &((Trial *)link->data)->demand) == SHORT_OF_NOTHING)
            return NULL;
    if (core->waiting.head)
        return &((Trial *)core->waiting.head->data)->demand;
    return may_suggest ? &core->sizing.smallest : NULL;
}
