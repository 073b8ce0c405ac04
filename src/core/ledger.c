/* What is free is worked out afresh from the active trials at each step, so it cannot drift. */
#include "core/state.h"

static Amount with_margin(Amount peak, int percent)
{
    return peak + peak / 100 * percent;
}

static void on_usage(Core *core, Trial *trial, const Usage *usage)
{
    TrialRecord *record = trial->record;
    trial->use.gpu_memory = usage->gpu_memory;
    record->peak_gpu_memory = MAX(record->peak_gpu_memory, usage->gpu_memory);
    if (usage->memory < 0)
        return;
    appetite_on_use(&core->appetite, core->now.steady_s, core->now.steady_s - trial->started_s,
                    record->peak_memory, usage->memory);
    trial->use.memory = usage->memory;
    record->peak_memory = MAX(record->peak_memory, usage->memory);
}

static void check_gpus(Core *core, Trial *trial)
{
    for (GpuSet held = trial->holding->gpus; held;) {
        GpuCondition condition = core->machine.gpus[gpu_set_pop(&held)].condition;
        trial->has_shared_gpu |= condition == GPU_TAKEN;
        if (condition == GPU_LOST && trial->stop == STOP_NONE)
            attempt_stop(core, trial, STOP_GPU_LOST, core->spec->grace_s);
    }
}

void ledger_on_surveyed(Core *core, const Sighting *sighting)
{
    core->machine = *sighting->machine;
    Amount ours = 0;
    for (const Usage *usage = sighting->usages; usage < sighting->usages + sighting->n_usages;
         usage++) {
        Trial *trial = g_hash_table_lookup(core->trials, GUINT_TO_POINTER(usage->trial));
        ours += MAX(usage->memory, 0);
        if (trial && trial->holding)
            on_usage(core, trial, usage);
    }
    if (sighting->has_memory) {
        core->memory_room =
            MIN(core->machine.memory_free + ours, core->sizing.best.pools[POOL_MEMORY]);
        core->memory_room_max = MAX(core->memory_room_max, core->memory_room);
    }
    if (sighting->has_memory && sighting->n_usages > 0)
        appetite_on_measured(&core->appetite, core->now.steady_s);
    for (GList *link = core->active.head; link; link = link->next)
        check_gpus(core, link->data);
}

void ledger_on_offered(Core *core, const Event *event)
{
    core->offer.gpus = event->offer->gpus;
    core->offer.drained = event->offer->drained;
    core->sizing = *event->sizing;
    core->is_exhausted = false; /* more may fit now */
    for (GList *link = core->active.head; link; link = link->next) {
        Trial *trial = link->data;
        if (trial->holding->gpus & event->evict && trial->stop == STOP_NONE)
            attempt_stop(core, trial, STOP_DRAINED, core->spec->grace_s);
    }
}

static void expect(const Core *core, Ledger *ledger)
{
    Peaks running = {0};
    for (const GList *link = core->active.head; link; link = link->next) {
        const TrialRecord *record = ((Trial *)link->data)->record;
        running.memory = MAX(running.memory, record->peak_memory);
        running.gpu_memory = MAX(running.gpu_memory, record->peak_gpu_memory);
    }
    Peaks peaks = appetite_peaks(&core->appetite, running);
    ledger->expected.gpu_memory = with_margin(peaks.gpu_memory, 20);
    if (core->offer.resources->gives_memory)
        return;
    /* A trial that would run by itself asks for no more than has ever been there to have. */
    if (core->active.length == 0) {
        ledger->expected.memory = MIN(peaks.memory, core->memory_room_max / 10 * 9);
        return;
    }
    ledger->is_guessing = core->appetite.guess > with_margin(peaks.memory, 10);
    ledger->expected.memory = MAX(core->appetite.guess, with_margin(peaks.memory, 10));
}

/* A trial counts for what it was promised or what it uses, whichever is more: one that has just
 * started has yet to allocate. */
Ledger ledger_now(const Core *core)
{
    Ledger ledger = {.room = room_when_idle(&core->offer)};
    Room *room = &ledger.room;
    expect(core, &ledger);
    room->memory_free = core->memory_room;

    Amount unallocated[GPUS_MAX] = {0};
    for (const GList *link = core->active.head; link; link = link->next) {
        const Trial *trial = link->data;
        Amount promised = MAX(trial->demand.memory, ledger.expected.memory);
        room_subtract(room, trial->holding, MAX(promised, trial->use.memory));
        for (GpuSet held = trial->holding->gpus; held;) {
            guint index = gpu_set_pop(&held);
            Amount excess = trial->use.gpu_memory - trial->holding->on[index].memory;
            room->on[index].memory -= MAX(excess, 0);
            unallocated[index] += MAX(-excess, 0);
        }
    }
    for (GpuSet used = room->used; used;) {
        guint index = gpu_set_pop(&used);
        room->on[index].memory -=
            MAX(core->machine.gpus[index].memory_untraced - unallocated[index], 0);
    }
    return ledger;
}

Demand ledger_demand(const Core *core, const Ledger *ledger, const Demand *declared)
{
    Demand demand = *declared;
    demand.memory = MAX(demand.memory, ledger->expected.memory);
    if (!core->offer.resources->learns_gpu_memory || demand.is_alone)
        return demand;

    Demand sharing = demand;
    appetite_share_gpu(&sharing, ledger->expected.gpu_memory);
    Room idle = room_when_idle(&core->offer);
    if (core->appetite.knows_gpu_memory && ledger->expected.gpu_memory > 0 &&
        room_try(&idle, &sharing) != SHORT_OF_GPUS)
        return sharing;
    demand.is_alone = true;
    return demand;
}
