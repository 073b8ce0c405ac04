/* Routes events to the trial or the run that they concern, and hands out the actions. */
#include "core/state.h"

#include <math.h>

Core *core_new(const Sizing *sizing, double elapsed_s)
{
    const Offer *offer = &sizing->offer;
    Amount memory = MIN(offer->machine->memory_free, sizing->best.pools[POOL_MEMORY]);
    Core *core = g_new(Core, 1);
    *core = (Core){
        .spec = sizing->spec,
        .sizing = *sizing,
        .machine = *offer->machine,
        .offer = {offer->resources, &core->machine, offer->gpus, offer->drained, offer->is_remote},
        .memory_room = memory,
        .memory_room_max = memory,
        .appetite = appetite_unknown(),
        .began_s = NAN,
        .earlier_elapsed_s = elapsed_s,
        .trials = g_hash_table_new(NULL, NULL),
        .lapsed = g_tree_new_full(trial_ids_compare, NULL, NULL, (GDestroyNotify)trial_free),
        .points = g_array_new(FALSE, FALSE, sizeof(double)),
        .actions = g_array_new(FALSE, FALSE, sizeof(Action)),
        .last_point = g_new(double, sizing->spec->space.n_params),
        .standings = standings_new(sizing->spec),
        .best = NAN,
        .statement.spent = NAN,
        .stopper = sizing->spec->stopping.kind ? stopper_new(sizing->spec) : NULL,
        .disk_starts_left = G_MAXINT,
    };
    return core;
}

static void free_trials(GQueue *queue)
{
    for (GList *link; (link = g_queue_pop_head_link(queue));)
        trial_free(link->data);
}

void core_free(Core *core)
{
    if (!core)
        return;
    free_trials(&core->waiting);
    free_trials(&core->active);
    free_trials(&core->paused);
    free_trials(&core->retired);
    g_tree_unref(core->lapsed);
    g_array_unref(core->points);
    stopper_free(core->stopper);
    g_queue_clear(&core->changed);
    g_hash_table_unref(core->trials);
    g_array_unref(core->actions);
    g_free(core->store.reason);
    g_free(core->backend.reason);
    g_free(core->engine_trouble);
    g_free(core->last_unservable);
    g_free(core->last_point);
    standings_free(core->standings);
    g_free(core->trouble);
    g_free(core);
}

/* Even a trial that starts anew needs its old curve, to have that cut from the store. */
bool core_needs_course(const Core *core, const TrialRecord *record)
{
    return record->attempts > 0 &&
           (core->stopper || !trial_record_is_final(record) || trial_record_has_lapsed(record));
}

void core_restore(Core *core, const TrialRecord *record, Course *course)
{
    const Spec *spec = core->spec;
    guint point = point_of_trial(spec, record->id);
    if (point != point_of_trial(spec, core->last_id)) {
        Action recall = {ACTION_RECALL, .record = record, .point = point};
        g_array_append_val(core->actions, recall);
        queue_remember_point(core, record->point);
        queue_note_point(core, record->id);
    }
    core->last_id = record->id;
    core->has_seen_objective |= record->reports > 0;
    if (record->state == TRIAL_DONE || record->state == TRIAL_PRUNED)
        appetite_on_ended(&core->appetite, (Peaks){record->peak_memory, record->peak_gpu_memory},
                          true);
    if (course && (trial_record_is_final(record) || spec->has_checkpoints))
        pruning_recall(core, record->id, course);
    if (trial_record_is_final(record)) {
        run_count(core, record);
        if (trial_record_has_lapsed(record))
            trial_recall_lapsed(core, trial_record_copy(record, &spec->space), course);
        else
            course_free(course);
    } else {
        trial_admit(core, trial_record_copy(record, &spec->space), course);
        if (spec_is_remote(spec) && trial_record_was_running(record))
            attempt_adopt(core, core->waiting.tail->data);
    }
}

static void on_suggested(Core *core, const double *point)
{
    g_assert(core->is_suggesting);
    core->is_suggesting = false;
    if (core->is_suggestion_void) {
        core->is_suggestion_void = false;
        return;
    }
    core->is_exhausted = !point;
    core->suggestion_s = moving_mean(core->suggestion_s, core->now.steady_s - core->asked_s);
    core->has_point = point;
    if (point)
        queue_remember_point(core, point);
}

static void on_interrupt(Core *core)
{
    core->is_hurried = core->ending != ENDING_NONE;
    run_end(core, ENDING_INTERRUPTED);
    for (GList *link = core->active.head; link && core->is_hurried; link = link->next)
        attempt_stop(core, link->data, STOP_RUN_END, 0);
}

static void on_stop(Core *core, guint id)
{
    Trial *trial = g_hash_table_lookup(core->trials, GUINT_TO_POINTER(id));
    if (!id)
        run_end(core, ENDING_STOPPED);
    else if (trial && trial->holding)
        attempt_stop(core, trial, STOP_BY_USER, core->spec->grace_s);
    else if (trial)
        trial_cancel(core, trial, TRIAL_ERROR_DROPPED);
}

static Trial *active_trial(const Core *core, guint id)
{
    Trial *trial = g_hash_table_lookup(core->trials, GUINT_TO_POINTER(id));
    g_assert(trial && trial_state_is_active(trial->record->state));
    return trial;
}

static void on_pending(Core *core, guint id, const char *reason)
{
    Trial *trial = id ? active_trial(core, id) : NULL;
    char **known = trial ? &trial->pending : &core->engine_trouble;
    core->n_overdue += trial && trial->has_started && !*known;
    if (!trial && *known) /* an outage is no lack of capacity */
        core->last_ran_s = core->now.steady_s;
    g_free(*known);
    *known = g_strdup(reason);
}

static void route(Core *core, const Event *event)
{
    switch (event->kind) {
    case EVENT_TICK:
        break;
    case EVENT_SUGGESTED:
        on_suggested(core, event->point);
        break;
    case EVENT_PLACED:
        attempt_on_placed(core, active_trial(core, event->trial), event->text);
        break;
    case EVENT_STARTED:
        attempt_on_started(core, active_trial(core, event->trial));
        break;
    case EVENT_REPORTED:
        attempt_on_reported(core, active_trial(core, event->trial), event->report);
        break;
    case EVENT_ENDED:
        attempt_on_ended(core, active_trial(core, event->trial), event->outcome);
        break;
    case EVENT_INTERRUPT:
        on_interrupt(core);
        break;
    case EVENT_COMMITTED:
        core->has_unstored = !event->is_settled;
        obstacle_set(core, &core->store, NULL);
        break;
    case EVENT_STORE_FAILED:
        obstacle_set(core, &core->store, event->text);
        break;
    case EVENT_SURVEYED:
        ledger_on_surveyed(core, event->sighting);
        break;
    case EVENT_OFFERED:
        ledger_on_offered(core, event);
        break;
    case EVENT_STOP:
        on_stop(core, event->trial);
        break;
    case EVENT_RERUN:
        wishes_on_rerun(core, event->trial, event->lacks_checkpoint);
        break;
    case EVENT_QUEUED:
        wishes_on_queued(core, event->point);
        break;
    case EVENT_COPIED:
        population_on_copied(core, event->trial, event->text);
        break;
    case EVENT_PENDING:
        on_pending(core, event->trial, event->text);
        break;
    case EVENT_UNSERVABLE:
        run_fail_unservable(core, event->text);
        break;
    case EVENT_BROKEN:
        run_fail(core, ENDING_OBSTRUCTED, event->text);
        break;
    case EVENT_STATED:
        core->statement = *event->statement;
        core->stated_s = core->now.steady_s;
        break;
    case EVENT_DISK:
        disk_on_measured(core, event->disk);
        break;
    }
}

void core_handle(Core *core, Moment now, const Event *event)
{
    core->now = now;
    if (isnan(core->began_s)) {
        core->began_s = core->last_ran_s = now.steady_s;
        /* A crash may have come between the storing of one repeat and the next. */
        queue_admit_repeats(core);
    }
    route(core, event);
    run_advance(core);
}

static const Report *take_curves(Core *core, Course *course)
{
    if (!course_has_news(course))
        return NULL;
    for (guint i = 0; i < core->spec->n_objectives; i++)
        core->curves.readings[i] = course_reading(course, i);
    core->curves.has_news = true;
    course_mark_stored(course);
    return &core->curves;
}

bool core_next_action(Core *core, Action *action)
{
    if (core->actions_taken < core->actions->len) {
        *action = g_array_index(core->actions, Action, core->actions_taken++);
        return true;
    }
    g_array_set_size(core->actions, core->actions_taken = 0);
    Trial *trial = g_queue_pop_head(&core->changed);
    if (trial) {
        *action = (Action){ACTION_RECORD, trial->record->id, trial->record,
                           take_curves(core, trial->course), .is_news = trial->is_news};
        trial->is_changed = trial->is_news = false;
        return true;
    }
    free_trials(&core->retired);
    return false;
}

bool core_has_trial(const Core *core, guint trial)
{
    return g_hash_table_contains(core->trials, GUINT_TO_POINTER(trial));
}

GArray *core_trials_on(const Core *core, guint gpu)
{
    GArray *trials = g_array_new(FALSE, FALSE, sizeof(guint));
    for (const GList *link = core->active.head; link; link = link->next) {
        const Trial *trial = link->data;
        if (trial->holding->gpus & GPU_BIT(gpu))
            g_array_append_val(trials, trial->record->id);
    }
    return trials;
}
