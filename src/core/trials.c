/* A trial's way from queue to queue: it waits, is attempted, may be paused, and is retired. */
#include "core/state.h"

#include <math.h>

void trial_record_change(Core *core, Trial *trial, bool is_news)
{
    if (!trial->is_changed)
        g_queue_push_tail(&core->changed, trial);
    trial->is_changed = core->has_unstored = true;
    trial->is_news |= is_news;
}

void trial_enter(Core *core, Trial *trial, TrialState state)
{
    trial->record->state = state;
    trial_record_change(core, trial, true);
}

void trial_enqueue(Core *core, Trial *trial)
{
    /* A new trial belongs at the end, and one that has run belongs near the front. */
    const Trial *last = g_queue_peek_tail(&core->waiting);
    GList *after = last && last->record->id > trial->record->id ? core->waiting.head : NULL;
    while (after && ((Trial *)after->data)->record->id < trial->record->id)
        after = after->next;
    g_queue_insert_before_link(&core->waiting, after, &trial->link);
    trial_record_clear_scores(trial->record);
    trial_enter(core, trial, TRIAL_WAITING);
}

void trial_pause(Core *core, Trial *trial)
{
    g_queue_push_tail_link(&core->paused, &trial->link);
    trial_enter(core, trial, TRIAL_PAUSED);
    pruning_on_settled(core, trial->record);
}

/* A point that lacks one of its repeats can have no score, so the rest need not start. */
static void abandon_point(Core *core, guint trial_id)
{
    guint first = point_first_trial(core->spec, point_of_trial(core->spec, trial_id));
    for (guint id = first; id < first + core->spec->repeats; id++) {
        Trial *other = g_hash_table_lookup(core->trials, GUINT_TO_POINTER(id));
        if (!other)
            continue;
        other->is_pointless = true;
        if (!other->holding)
            trial_cancel(core, other, TRIAL_ERROR_POINTLESS);
    }
}

void trial_retire(Core *core, Trial *trial, TrialState state)
{
    if (state == TRIAL_DONE || state == TRIAL_PRUNED)
        population_on_over(core, trial);
    else
        trial_record_clear_scores(trial->record);
    g_hash_table_remove(core->trials, GUINT_TO_POINTER(trial->record->id));
    trial_enter(core, trial, state);
    if (trial_record_has_lapsed(trial->record))
        g_tree_insert(core->lapsed, GUINT_TO_POINTER(trial->record->id), trial);
    else
        g_queue_push_tail_link(&core->retired, &trial->link);
    run_count(core, trial->record);
    if (!trial->is_pointless && trial_record_has_lapsed(trial->record))
        abandon_point(core, trial->record->id);
}

static Trial *trial_new(const Core *core, TrialRecord *record, Course *course)
{
    Trial *trial = g_new0(Trial, 1);
    trial->record = record;
    trial->course = course ? course : course_new(core->spec);
    trial->link.data = trial;
    /* Only a point whose needs are sound is ever suggested. */
    demand_at(core->spec, &core->offer, record->point, &trial->demand, NULL);
    return trial;
}

void trial_recall_lapsed(Core *core, TrialRecord *record, Course *course)
{
    g_tree_insert(core->lapsed, GUINT_TO_POINTER(record->id), trial_new(core, record, course));
}

void trial_revive(Core *core, Trial *trial)
{
    guint id = trial->record->id,
          first = point_first_trial(core->spec, point_of_trial(core->spec, id));
    g_hash_table_insert(core->trials, GUINT_TO_POINTER(id), trial);
    for (guint repeat = first; repeat < first + core->spec->repeats; repeat++) {
        Trial *other = g_hash_table_lookup(core->trials, GUINT_TO_POINTER(repeat));
        if (other)
            other->is_pointless = false;
    }
    trial->losses = 0;
    trial->overtaken = 0;
    trial_enqueue(core, trial);
}

void trial_admit(Core *core, TrialRecord *record, Course *course)
{
    Trial *trial = trial_new(core, record, course);
    g_hash_table_insert(core->trials, GUINT_TO_POINTER(record->id), trial);
    population_on_admitted(core, record);
    if (record->state == TRIAL_PAUSED)
        trial_pause(core, trial);
    else
        trial_enqueue(core, trial);
}

static void leave_queue(Core *core, Trial *trial)
{
    g_queue_unlink(trial->record->state == TRIAL_PAUSED ? &core->paused : &core->waiting,
                   &trial->link);
}

void trial_wake(Core *core, Trial *trial)
{
    leave_queue(core, trial);
    trial_enqueue(core, trial);
}

void trial_cancel(Core *core, Trial *trial, const char *why)
{
    leave_queue(core, trial);
    g_free(trial->record->error);
    trial->record->error = g_strdup(why);
    trial_retire(core, trial, TRIAL_CANCELLED);
}

void trial_prune(Core *core, Trial *trial)
{
    if (!trial_score(core, trial) || trial->record->source) {
        trial_cancel(core, trial, TRIAL_ERROR_OUTLASTED);
        return;
    }
    leave_queue(core, trial);
    g_clear_pointer(&trial->record->error, g_free);
    trial_retire(core, trial, TRIAL_PRUNED);
}

bool trial_score(const Core *core, Trial *trial)
{
    bool has_all = true;
    trial->record->reports = course_reading(trial->course, 0).reports;
    trial->record->best = course_reading(trial->course, 0).best;
    for (guint i = 0; i < core->spec->n_objectives; i++) {
        Reading reading = course_reading(trial->course, i);
        double score = core->spec->score == SCORE_BEST ? reading.best : reading.last;
        trial->record->scores[i] = isfinite(score) ? score : NAN;
        has_all &= isfinite(score);
    }
    return has_all;
}

void trial_free(Trial *trial)
{
    trial_record_free(trial->record);
    course_free(trial->course);
    g_free(trial->holding);
    g_free(trial->fault);
    g_free(trial->pending);
    g_free(trial);
}
