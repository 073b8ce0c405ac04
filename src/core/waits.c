/* The first promise: whatever is not running has a reason that a person can read. */
#include "core/state.h"

#include "base/number.h"
#include "base/text.h"
#include "core/shortage.h"

static Wait wait_for(char *reason, const char *remedy, bool is_routine)
{
    return (Wait){.reason = reason, .remedy = remedy, .is_routine = is_routine};
}

/* What holds every trial alike; with a NULL reason when nothing does. */
static Wait wait_of_run(const Core *core)
{
    if (obstacle_first(core)->reason)
        return wait_for(g_strdup(obstacle_first(core)->reason), "it is tried again by itself",
                        false);
    if (core->ending != ENDING_NONE)
        return wait_for(g_strdup("the run is stopping"), "`besom resume`", true);
    if (run_is_failing_blindly(core))
        return wait_for(g_strdup_printf("%u trials failed before any gave '%s'",
                                        core->blind_failures, core->spec->objectives[0].name),
                        "a running trial that prints it", false);
    if (run_budget_left(core) == 0)
        return wait_for(g_strdup("the budget has no room for it"), "`besom set trials=N`", true);
    if (core->handover != HANDOVER_NONE)
        return wait_for(g_strdup("the best members' checkpoints are being copied to the worst"),
                        "the end of that", true);
    if (core->disk_starts_left == 0)
        return disk_wait(core);
    return (Wait){0};
}

static Wait wait_for_room(const Core *core, const Ledger *ledger, const Demand *demand,
                          Shortage shortage)
{
    if (shortage == SHORT_OF_FREE_MEMORY && ledger->is_guessing)
        return wait_for(g_strdup("ramping up, while the running trials' use of memory is measured"),
                        "their use levelling off; giving `memory` skips this", true);
    char *reason = shortage_describe(&core->offer, &ledger->room, demand, shortage);
    if (shortage == SHORT_OF_FREE_MEMORY)
        return wait_for(reason, "memory that trials or other programs give back", false);
    GpuSet closed = shortage == SHORT_OF_GPUS ? core->offer.gpus & ~ledger->room.open : 0;
    if (closed & core->offer.drained)
        return wait_for(reason, "a GPU that comes free, or `besom gpu add`", false);
    if (closed || core->active.length == 0)
        return wait_for(reason, "a GPU that comes free; besom is watching for one", false);
    bool may_add =
        shortage == SHORT_OF_GPUS && gpu_set_count(core->offer.gpus) < core->machine.n_gpus;
    return wait_for(reason,
                    may_add ? "the end of a running trial, or `besom gpu add`"
                            : "the end of a running trial",
                    true);
}

/* `trial` is 0 for the one that has yet to be asked for. */
static Wait wait_of(const Core *core, const Ledger *ledger, guint trial, const Demand *declared)
{
    Wait wait = wait_of_run(core);
    if (wait.reason)
        return wait;
    Demand demand = ledger_demand(core, ledger, declared);
    Shortage shortage = room_try(&ledger->room, &demand);
    if (shortage != SHORT_OF_NOTHING)
        return wait_for_room(core, ledger, &demand, shortage);
    if (core->active.length >= core->sizing.parallel)
        return wait_for(g_strdup_printf("the run is at its limit of %u trial%s at once (%s)",
                                        core->sizing.parallel, text_plural(core->sizing.parallel),
                                        core->sizing.reason),
                        "the end of a running trial, or `besom set parallel=N`", true);
    if (core->starving && core->starving != trial)
        return wait_for(g_strdup_printf("room is being kept for trial %u, which has waited longer",
                                        core->starving),
                        "the start of that trial", true);
    return wait_for(g_strdup(core->is_suggesting && !trial ? "its values are being chosen"
                                                           : "earlier trials are ahead of it"),
                    "its turn", true);
}

static Wait wait_of_paused(const Core *core, const Trial *trial)
{
    g_autofree char *since =
        g_strdup_printf("paused at step %s", number_brief(course_last_step(trial->course)).text);
    Wait wait = core->spec->search == SEARCH_PBT
                    ? wait_for(g_strconcat(since, ", the end of its generation", NULL),
                               "the other members getting there too", true)
                    : wait_for(g_strconcat(since, ", where it is not among the best", NULL),
                               "enough later trials that do worse there", true);
    wait.trial = trial->record->id;
    wait.is_paused = true;
    return wait;
}

static void wait_clear(void *wait)
{
    g_free(((Wait *)wait)->reason);
}

static void add_engine_waits(const Core *core, GArray *waits, guint most)
{
    if (core->engine_trouble) {
        Wait wait = wait_for(g_strdup(core->engine_trouble),
                             "an answer; it is asked again by itself", false);
        g_array_append_val(waits, wait);
    }
    /* Those that were submitted last are the ones that wait. */
    guint first = waits->len,
          n_left = spec_is_remote(core->spec) ? core->n_starting + core->n_overdue : 0;
    for (const GList *link = core->active.tail; n_left > 0 && waits->len < most;
         link = link->prev) {
        const Trial *trial = link->data;
        if (trial->has_started && !trial->pending)
            continue;
        n_left--;
        bool is_stopping = trial->record->state == TRIAL_STOPPING && trial->has_started;
        Wait wait = wait_for(
            g_strdup(trial->pending ? trial->pending : "it is being submitted"),
            is_stopping ? "the engine's word that it is gone" : "room or quota on the engine",
            !trial->pending || (!is_stopping && core->n_starting < core->active.length));
        wait.trial = trial->record->id;
        g_array_insert_val(waits, first, wait);
    }
}

GArray *core_waits(const Core *core, guint most)
{
    GArray *waits = g_array_new(FALSE, FALSE, sizeof(Wait));
    g_array_set_clear_func(waits, wait_clear);
    add_engine_waits(core, waits, most);
    Ledger ledger = ledger_now(core);
    for (const GList *link = core->waiting.head; link && waits->len < most; link = link->next) {
        const Trial *trial = link->data;
        Wait wait = wait_of(core, &ledger, trial->record->id, &trial->demand);
        wait.trial = trial->record->id;
        g_array_append_val(waits, wait);
    }
    bool wants_more = core->ending == ENDING_NONE && !core->is_exhausted &&
                      run_budget_left(core) > core->waiting.length &&
                      core->last_id < space_size(&core->spec->space) * core->spec->repeats;
    if (waits->len < most && (wants_more || (waits->len == 0 && core->store.reason))) {
        Wait wait = wait_of(core, &ledger, 0, core->sizing.smallest);
        g_array_append_val(waits, wait);
    }
    for (const GList *link = core->paused.head; link && waits->len < most; link = link->next) {
        Wait wait = wait_of_paused(core, link->data);
        g_array_append_val(waits, wait);
    }
    return waits;
}

const Wait *waits_first_unusual(const GArray *waits)
{
    for (guint i = 0; i < waits->len; i++)
        if (!g_array_index(waits, Wait, i).is_routine)
            return &g_array_index(waits, Wait, i);
    return NULL;
}
