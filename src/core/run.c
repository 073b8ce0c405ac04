/* The life of the whole run: when to start more, when to hold back, and when it is over. */
#include "core/state.h"

#include "base/number.h"
#include "core/shortage.h"

#include <math.h>

static const double PATIENCE_MIN_S = 5, HOUR_S = 3600;

bool ending_is_planned(Ending ending)
{
    return ending == ENDING_TRIALS || ending == ENDING_TIME || ending == ENDING_COST ||
           ending == ENDING_TARGET || ending == ENDING_SPACE || ending == ENDING_STOPPED;
}

void run_count(Core *core, const TrialRecord *record)
{
    core->spent += trial_state_is_spent(record->state);
    if (record->state == TRIAL_DONE)
        core->finished_reports = MAX(core->finished_reports, record->reports);
    Action observe = {ACTION_OBSERVE, .trial = record->id};
    if (!standings_add(core->standings, record, &observe.result))
        return;
    /* What a pruned trial teaches is for the stopping rule to say. */
    core->has_pruned |= record->state == TRIAL_PRUNED;
    if (record->state != TRIAL_PRUNED)
        g_array_append_val(core->actions, observe);
    pruning_on_settled(core, record);
    if (observe.result.is_scored &&
        score_beats(&core->spec->objectives[0], observe.result.scores[0], core->best))
        core->best = observe.result.scores[0];
}

void run_end(Core *core, Ending ending)
{
    if (core->ending != ENDING_NONE)
        return;
    core->ending = ending;
    for (GList *link = core->active.head; link; link = link->next)
        if (((Trial *)link->data)->stop == STOP_NONE)
            attempt_stop(core, link->data, STOP_RUN_END, core->spec->grace_s);
}

void run_fail(Core *core, Ending ending, const char *trouble)
{
    if (core->ending == ENDING_NONE)
        core->trouble = g_strdup(trouble);
    run_end(core, ending);
}

void run_fail_unservable(Core *core, const char *reason)
{
    g_autofree char *trouble = g_strdup_printf("%s can never run these trials: %s",
                                               backend_kind_name(core->spec->backend.kind), reason);
    run_fail(core, ENDING_NO_CAPACITY, trouble);
}

void obstacle_set(Core *core, Obstacle *obstacle, const char *reason)
{
    if (!obstacle->reason)
        obstacle->since_s = core->now.steady_s;
    g_free(obstacle->reason);
    obstacle->reason = g_strdup(reason);
}

/* Once the run is ending, only the store can stand in its way. */
const Obstacle *obstacle_first(const Core *core)
{
    return core->store.reason || core->ending != ENDING_NONE ? &core->store : &core->backend;
}

/* Results that are not stored yet are worth waiting for as long as they took to get. */
static double give_up_s(const Core *core)
{
    const Obstacle *obstacle = obstacle_first(core);
    if (!obstacle->reason || core->active.length > 0 || core->n_copying > 0 ||
        core->ending == ENDING_OBSTRUCTED)
        return INFINITY;
    if (core->is_hurried || core->ending == ENDING_INTERRUPTED)
        return obstacle->since_s;
    return obstacle->since_s + MAX(PATIENCE_MIN_S, core->longest_attempt_s);
}

static double time_spent_s(const Core *core)
{
    double budget_s = core->spec->budget.time_s;
    return budget_s ? core->began_s + budget_s - core->earlier_elapsed_s : INFINITY;
}

static double cost_spent_s(const Core *core)
{
    const Statement *statement = &core->statement;
    return core->stated_s + (statement->is_broke ? 0 : statement_lasts_s(statement, core->spec));
}

/* While an engine is out of reach, a trial may have ended in time without besom hearing of it. */
static const GList *first_timed(const Core *core)
{
    return core->spec->trial_timeout_s && !core->engine_trouble ? core->active.head : NULL;
}

static double timeout_s(const Core *core, const Trial *trial)
{
    bool is_running = trial->record->state != TRIAL_STARTING && trial->stop == STOP_NONE;
    return is_running ? trial->started_s + core->spec->trial_timeout_s : INFINITY;
}

bool run_is_failing_blindly(const Core *core)
{
    return !core->has_seen_objective && core->blind_failures >= BLIND_FAILURES_MAX;
}

bool run_is_backing_off(const Core *core)
{
    return core->backend.reason && core->now.steady_s < core->backend_retry_s;
}

guint run_budget_left(const Core *core)
{
    guint budget = core->spec->budget.trials;
    guint taken = core->spent + core->active.length + core->paused.length;
    return budget ? budget - MIN(taken, budget) : G_MAXUINT;
}

bool run_is_at_rest(const Core *core)
{
    return core->active.length == 0 &&
           (run_budget_left(core) == 0 || (core->is_exhausted && core->waiting.length == 0));
}

static Ending due_ending(const Core *core)
{
    bool is_idle = core->active.length == 0;
    if (score_reaches_target(core->spec, core->best))
        return ENDING_TARGET;
    if (is_idle && run_is_failing_blindly(core))
        return ENDING_FAILURES;
    if (run_is_at_rest(core) && core->paused.length == 0)
        return run_budget_left(core) == 0 ? ENDING_TRIALS : ENDING_SPACE;
    if (core->now.steady_s >= cost_spent_s(core))
        return ENDING_COST;
    return core->now.steady_s >= time_spent_s(core) ? ENDING_TIME : ENDING_NONE;
}

bool run_is_open(const Core *core)
{
    return run_budget_left(core) > 0 && !core->store.reason && !run_is_backing_off(core) &&
           !run_is_failing_blindly(core) && core->handover == HANDOVER_NONE &&
           core->disk_starts_left > 0;
}

/* Only one trial waits for an account's quota. No autoscaler would see more, and values that are
 * chosen later profit from more results. */
static bool awaits_quota(const Core *core)
{
    return spec_has_quota(core->spec) && core->active.length > core->statement.n_jobs;
}

bool run_may_start(const Core *core)
{
    return core->active.length < core->sizing.parallel && !awaits_quota(core) && run_is_open(core);
}

static double wait_timeout_s(const Core *core)
{
    guint n_running = core->active.length - (spec_is_remote(core->spec) ? core->n_starting : 0);
    bool is_starved = n_running == 0 && !core->engine_trouble && !core->is_suggesting &&
                      core->handover == HANDOVER_NONE;
    return is_starved && core->spec->wait_timeout_s ? core->last_ran_s + core->spec->wait_timeout_s
                                                    : INFINITY;
}

static void end_if_starved(Core *core)
{
    const Demand *unfit = core->active.length || core->is_suggesting ? NULL : queue_dead_end(core);
    if (unfit) {
        g_autofree char *why = shortage_describe_for_good(&core->offer, unfit);
        core->trouble = g_strconcat("no more trials can run; the next ", why, NULL);
    } else if (core->now.steady_s >= wait_timeout_s(core)) {
        g_autoptr(GArray) waits = core_waits(core, 1);
        core->trouble = g_strdup_printf("no trial could start within the wait_timeout of %s; %s",
                                        number_duration(core->spec->wait_timeout_s).text,
                                        waits->len ? g_array_index(waits, Wait, 0).reason : "");
    }
    if (core->trouble)
        run_end(core, ENDING_NO_CAPACITY);
}

/* Paused trials outlast a stop, as they do an interrupt. When the budget is spent they count for
 * what they have reached. So do the members of a population at any end, which `resume` undoes. */
static void close_books(Core *core)
{
    bool is_population = core->spec->search == SEARCH_PBT;
    bool is_final = core->ending != ENDING_STOPPED || is_population;
    while (is_final && core->paused.head)
        trial_prune(core, core->paused.head->data);
    while (core->waiting.head) {
        /* A member that was cancelled, replaced and then resumed is one more than the budget. */
        if (is_population && run_budget_left(core) > 0)
            trial_prune(core, core->waiting.head->data);
        else
            trial_cancel(core, core->waiting.head->data, TRIAL_ERROR_OUTLASTED);
    }
}

static void decide_what_is_left(Core *core)
{
    if (core->ending == ENDING_NONE) {
        pruning_advance(core);
        population_advance(core);
    }
    Ending due = due_ending(core);
    if (due == ENDING_SPACE && core->spent == 0 && core->last_unservable)
        run_fail_unservable(core, core->last_unservable);
    else if (due != ENDING_NONE)
        run_end(core, due);
}

static void end_or_start(Core *core)
{
    decide_what_is_left(core);
    if (core->now.steady_s >= give_up_s(core)) {
        g_free(core->trouble);
        core->trouble = g_strdup(obstacle_first(core)->reason);
        core->ending = ENDING_OBSTRUCTED;
    }
    if (core->ending == ENDING_NONE)
        queue_advance(core);
}

void run_advance(Core *core)
{
    for (const GList *link = first_timed(core); link; link = link->next)
        if (core->now.steady_s >= timeout_s(core, link->data))
            attempt_stop(core, link->data, STOP_TIMEOUT, core->spec->grace_s);

    end_or_start(core);
    /* The queue may have cancelled the last trial that was waiting. */
    if (core->ending == ENDING_NONE && run_is_at_rest(core))
        end_or_start(core);
    if (core->ending == ENDING_NONE)
        end_if_starved(core);
    if (ending_is_planned(core->ending))
        close_books(core);
}

double core_deadline_s(const Core *core)
{
    if (core->ending != ENDING_NONE)
        return give_up_s(core);
    double deadline_s = fmin(give_up_s(core), fmin(time_spent_s(core), wait_timeout_s(core)));
    deadline_s = fmin(deadline_s, cost_spent_s(core));
    if (run_is_backing_off(core))
        deadline_s = fmin(deadline_s, core->backend_retry_s);
    for (const GList *link = first_timed(core); link; link = link->next)
        deadline_s = fmin(deadline_s, timeout_s(core, link->data));
    return deadline_s;
}

bool core_is_over(const Core *core)
{
    return core->ending != ENDING_NONE && core->active.length == 0 && !core->is_suggesting &&
           (!core->has_unstored || core->ending == ENDING_OBSTRUCTED);
}

CoreStatus core_status(const Core *core, double steady_s)
{
    return (CoreStatus){
        .ending = core->ending,
        .trouble = core->trouble,
        .last_failed = core->last_failed,
        .spent = core->spent,
        .active = core->active.length,
        .waiting = core->waiting.length,
        .paused = core->paused.length,
        .has_result = !isnan(core->best) || core->has_pruned,
        .best = core->best,
        .elapsed_s = core->earlier_elapsed_s + fmax(steady_s - core->began_s, 0),
        .cost = core->statement.spent,
        .price_per_hour = isnan(core->statement.spent) ? NAN : core->statement.rate * HOUR_S,
        .is_ramping = core->is_ramping,
    };
}
