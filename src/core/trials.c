/* The life of one trial: it waits, is attempted, and is judged. */
#include "core/state.h"

#include "base/number.h"

#include <math.h>
#include <string.h>

/* A trial that is cut off this often is probably the cause, say by exhausting memory. */
enum { FREE_LOSSES_MAX = 3 };
static const double REFUSAL_RETRY_S = 1;

static void act(Core *core, const Trial *trial, Action action)
{
    action.trial = trial->record->id;
    action.record = trial->record;
    g_array_append_val(core->actions, action);
}

static void record_change(Core *core, Trial *trial, bool is_news)
{
    if (!trial->is_changed)
        g_queue_push_tail(&core->changed, trial);
    trial->is_changed = core->has_unstored = true;
    trial->is_news |= is_news;
}

static void replace_text(char **text, char *with)
{
    g_free(*text);
    *text = with;
}

static void enter(Core *core, Trial *trial, TrialState state)
{
    trial->record->state = state;
    record_change(core, trial, true);
}

static void enter_queue(Core *core, Trial *trial)
{
    /* A new trial belongs at the end, and one that has run belongs near the front. */
    const Trial *last = g_queue_peek_tail(&core->waiting);
    GList *after = last && last->record->id > trial->record->id ? core->waiting.head : NULL;
    while (after && ((Trial *)after->data)->record->id < trial->record->id)
        after = after->next;
    g_queue_insert_before_link(&core->waiting, after, &trial->link);
    trial_record_clear_scores(trial->record);
    enter(core, trial, TRIAL_WAITING);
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

static void retire(Core *core, Trial *trial, TrialState state)
{
    if (state != TRIAL_DONE)
        trial_record_clear_scores(trial->record);
    g_hash_table_remove(core->trials, GUINT_TO_POINTER(trial->record->id));
    g_queue_push_tail_link(&core->retired, &trial->link);
    enter(core, trial, state);
    run_count(core, trial->record);
    if (!trial->is_pointless && (state == TRIAL_FAILED || trial_record_is_dropped(trial->record)))
        abandon_point(core, trial->record->id);
}

void trial_admit(Core *core, TrialRecord *record)
{
    Trial *trial = g_new0(Trial, 1);
    trial->record = record;
    trial->link.data = trial;
    /* Only a point whose needs are sound is ever suggested. */
    demand_at(core->spec, &core->offer, record->point, &trial->demand, NULL);
    g_hash_table_insert(core->trials, GUINT_TO_POINTER(record->id), trial);
    enter_queue(core, trial);
}

void trial_free(Trial *trial)
{
    trial_record_free(trial->record);
    g_free(trial->holding);
    g_free(trial->fault);
    g_free(trial);
}

static void hold(Core *core, Trial *trial, const Holding *holding)
{
    trial->holding = g_memdup2(holding, sizeof *holding);
    trial->use = (Peaks){0};
    trial->has_shared_gpu = false;
    for (GList *link = holding->gpus ? core->active.head : NULL; link; link = link->next) {
        Trial *other = link->data;
        if (other->holding->gpus & holding->gpus)
            other->has_shared_gpu = trial->has_shared_gpu = true;
    }
}

void trial_start(Core *core, Trial *trial, const Holding *holding)
{
    hold(core, trial, holding);
    g_queue_unlink(&core->waiting, &trial->link);
    g_queue_push_tail_link(&core->active, &trial->link);
    trial->stop = STOP_NONE;
    trial->started_s = core->now.steady_s;
    trial_on_reported(core, trial, &(Report){.has_news = true});

    TrialRecord *record = trial->record;
    record->attempts++;
    record->started = core->now.unix_s;
    record->ended = NAN;
    replace_text(&record->error, NULL);
    record->peak_memory = record->peak_gpu_memory = 0;
    Amount cpus = trial->demand.needs.bundles[0].pools[POOL_CPUS];
    guint threads = cpus ? MAX(cpus / AMOUNT_WHOLE, 1) : core->sizing.threads;
    act(core, trial, (Action){.kind = ACTION_START, .gpus = holding->gpus, .threads = threads});
    enter(core, trial, TRIAL_STARTING);
}

void trial_stop(Core *core, Trial *trial, StopCause cause, double grace_s)
{
    if (trial->stop == STOP_NONE || cause == STOP_BY_USER)
        trial->stop = cause;
    act(core, trial, (Action){.kind = ACTION_STOP, .grace_s = grace_s});
    enter(core, trial, TRIAL_STOPPING);
}

void trial_cancel(Core *core, Trial *trial, const char *why)
{
    g_queue_unlink(&core->waiting, &trial->link);
    replace_text(&trial->record->error, g_strdup(why));
    retire(core, trial, TRIAL_CANCELLED);
}

void trial_on_started(Core *core, Trial *trial)
{
    if (trial->record->state != TRIAL_STARTING)
        return;
    trial->started_s = core->now.steady_s;
    trial->record->started = core->now.unix_s;
    enter(core, trial, TRIAL_RUNNING);
}

static char *find_fault(const Objective *objective, const Reading *reading)
{
    if (reading->rivals)
        return g_strdup_printf("'%s' fits %s; name the one you mean", objective->name,
                               reading->rivals);
    if (reading->reports == 0)
        return g_strdup_printf(TRIAL_ERROR_UNSCORED "'%s'", objective->name);
    if (!isfinite(reading->last))
        return g_strdup_printf("'%s' ended on %s", objective->name,
                               number_exact(reading->last).text);
    return NULL;
}

void trial_on_reported(Core *core, Trial *trial, const Report *report)
{
    const Spec *spec = core->spec;
    TrialRecord *record = trial->record;
    replace_text(&trial->fault, NULL);
    trial->is_ambiguous = false;
    bool has_all = true;
    for (guint i = 0; i < spec->n_objectives; i++) {
        const Reading *reading = &report->readings[i];
        double score = spec->score == SCORE_BEST ? reading->best : reading->last;
        record->scores[i] = reading->reports && isfinite(score) ? score : NAN;
        has_all &= reading->reports > 0;
        if (!trial->fault) {
            trial->fault = find_fault(&spec->objectives[i], reading);
            trial->is_ambiguous = reading->rivals;
        }
    }
    core->has_seen_objective |= has_all;
    if (!report->has_news && g_strcmp0(record->metrics, report->metrics) == 0)
        return;
    record->reports = report->readings[0].reports;
    replace_text(&record->metrics, g_strdup(report->metrics));
    record_change(core, trial, false);
}

static char *describe_stop(const Core *core, const Trial *trial)
{
    switch (trial->stop) {
    case STOP_TIMEOUT:
        return g_strdup_printf("timed out after %s",
                               number_duration(core->spec->trial_timeout_s).text);
    case STOP_DRAINED:
        return g_strdup("its GPU was drained");
    case STOP_GPU_LOST:
        return g_strdup("its GPU was lost");
    default:
        return g_strdup("interrupted");
    }
}

/* Why the attempt is no result, or NULL if it is one. */
static char *judge(const Core *core, const Trial *trial, const Outcome *outcome)
{
    bool is_clean = outcome->kind == OUTCOME_EXITED && outcome->code == 0;
    if (is_clean && !trial->fault)
        return NULL;
    if (outcome->kind == OUTCOME_STOPPED || trial->stop == STOP_GPU_LOST)
        return describe_stop(core, trial);
    if (outcome->is_out_of_gpu_memory)
        return g_strdup_printf("ran out of GPU memory%s",
                               trial->has_shared_gpu ? " on a shared GPU" : "");
    if (is_clean)
        return g_strdup(trial->fault);
    if (outcome->kind == OUTCOME_EXITED)
        return g_strdup_printf("exited with status %d", outcome->code);
    if (outcome->kind == OUTCOME_SIGNALLED)
        return g_strdup_printf("ended by signal %d (%s)", outcome->code,
                               g_strsignal(outcome->code));
    return g_strdup(outcome->detail ? outcome->detail : "put back before it began");
}

static bool never_ran(const Outcome *outcome)
{
    return outcome->kind == OUTCOME_REFUSED || outcome->kind == OUTCOME_PUT_BACK;
}

static bool is_crowded_out(const Trial *trial, const Outcome *outcome)
{
    return outcome->is_out_of_gpu_memory && trial->has_shared_gpu;
}

static bool is_blameless(Trial *trial, const Outcome *outcome)
{
    if (never_ran(outcome) || (outcome->kind == OUTCOME_STOPPED && trial->stop != STOP_TIMEOUT))
        return true;
    bool is_loss = outcome->kind == OUTCOME_LOST || trial->stop == STOP_GPU_LOST ||
                   is_crowded_out(trial, outcome);
    return is_loss && ++trial->losses <= FREE_LOSSES_MAX;
}

static void fail_attempt(Core *core, Trial *trial)
{
    if (++trial->record->failures <= core->spec->retries) {
        enter_queue(core, trial);
        return;
    }
    retire(core, trial, TRIAL_FAILED);
    if (core->ending == ENDING_NONE)
        core->last_failed = trial->record->id;
    core->blind_failures += !trial->is_pointless;
    if (core->spec->fail_fast)
        run_end(core, ENDING_FAIL_FAST);
}

/* Gives back what the attempt held, and learns from what it used. */
static void release(Core *core, Trial *trial, const Outcome *outcome)
{
    TrialRecord *record = trial->record;
    g_queue_unlink(&core->active, &trial->link);
    g_clear_pointer(&trial->holding, g_free);
    obstacle_set(core, &core->backend, outcome->kind == OUTCOME_REFUSED ? outcome->detail : NULL);
    if (outcome->kind == OUTCOME_REFUSED)
        core->backend_retry_s = core->now.steady_s + REFUSAL_RETRY_S;
    if (never_ran(outcome)) {
        record->attempts--;
        record->started = NAN;
        return;
    }
    record->ended = core->now.unix_s;
    record->peak_memory = MAX(record->peak_memory, outcome->peak_memory);
    appetite_on_ended(&core->appetite, (Peaks){record->peak_memory, record->peak_gpu_memory},
                      !record->error);
    core->last_ran_s = core->now.steady_s;
    core->attempt_s = moving_mean(core->attempt_s, core->now.steady_s - trial->started_s);
    core->longest_attempt_s = MAX(core->longest_attempt_s, core->now.steady_s - trial->started_s);
}

void trial_on_ended(Core *core, Trial *trial, const Outcome *outcome)
{
    TrialRecord *record = trial->record;
    replace_text(&record->error, judge(core, trial, outcome));
    release(core, trial, outcome);
    if (is_crowded_out(trial, outcome)) {
        trial->demand.is_alone = true;
        trial->overtaken = OVERTAKEN_MAX;
    }

    if (!record->error) {
        retire(core, trial, TRIAL_DONE);
    } else if (trial->stop == STOP_BY_USER) {
        replace_text(&record->error, g_strdup(TRIAL_ERROR_DROPPED));
        retire(core, trial, TRIAL_CANCELLED);
    } else if (is_blameless(trial, outcome)) {
        enter_queue(core, trial);
    } else if (trial->is_ambiguous && outcome->kind == OUTCOME_EXITED && outcome->code == 0 &&
               isnan(core->best)) {
        retire(core, trial, TRIAL_FAILED);
        core->last_failed = record->id;
        run_end(core, ENDING_AMBIGUOUS);
    } else {
        fail_attempt(core, trial);
    }
}
