/* The experiment's jobs as a whole: when to submit, when to look, and when all is clear. */
#include "backends/remote/state.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/timer.h"

#include <math.h>
#include <string.h>

static const double SUBMIT_PAUSE_S_MIN = 0.25, SUBMIT_PAUSE_S_MAX = 15;
static const double LOOK_PAUSE_GROWTH = 1.5, TROUBLE_PAUSE_S_MAX = 5;
/* A hiccup is not worth a word, and an engine that has never answered is likely the wrong one. */
static const double TROUBLE_TOLD_S = 2, FIRST_ANSWER_S = 20;

void jobs_stir(Jobs *jobs)
{
    if (!jobs->trouble)
        jobs->look_pause_s = jobs->engine->look_s_min;
    timer_set(jobs->timer, 0);
}

static void enqueue(Jobs *jobs, Tracked *tracked)
{
    tracked->standing = STANDING_QUEUED;
    g_queue_push_tail_link(tracked->line = &jobs->queued, &tracked->link);
    if (tracked->is_halting)
        tracked_halt(tracked, tracked->halt);
    else if (jobs->refusal)
        tracked_tell_reason(tracked, jobs->refusal);
}

/* Also for a job that is adopted: the broker that sent it may have died only a moment ago. */
static void doubt(Jobs *jobs, Tracked *tracked)
{
    tracked->standing = STANDING_UNSURE;
    tracked->known_s = clock_steady_s() + jobs->engine->settle_s;
    jobs->census_due_s = fmin(jobs->census_due_s, tracked->known_s);
}

void jobs_inherit(Jobs *jobs)
{
    jobs->settled_s = clock_steady_s() + jobs->engine->settle_s;
}

void jobs_start(Jobs *jobs, const Launch *launch)
{
    g_autofree char *name =
        g_strdup_printf("%s-%u-%u", jobs->setup.prefix, launch->trial, launch->attempt);
    Tracked *tracked = tracked_new(jobs, name, launch);
    if (!tracked)
        return;
    g_hash_table_replace(jobs->by_name, tracked->job.name, tracked);
    g_hash_table_insert(jobs->by_trial, GUINT_TO_POINTER(launch->trial), tracked);
    jobs->has_adopted |= launch->is_adopted;
    if (launch->is_adopted)
        doubt(jobs, tracked);
    else
        enqueue(jobs, tracked);
    if (!launch->is_adopted && jobs->engine->expect)
        jobs->engine->expect(jobs->engine, &tracked->job);
    jobs_stir(jobs);
}

void jobs_stop(Jobs *jobs, guint trial, Halt halt)
{
    Tracked *tracked = g_hash_table_lookup(jobs->by_trial, GUINT_TO_POINTER(trial));
    if (tracked)
        tracked_halt(tracked, halt);
}

/* The job goes to the back, so that one of another size gets its chance. */
static void on_refused(Jobs *jobs, Tracked *tracked, const char *reason)
{
    double now_s = clock_steady_s();
    if (now_s >= jobs->submit_again_s)
        jobs->submit_pause_s =
            CLAMP(2 * jobs->submit_pause_s, SUBMIT_PAUSE_S_MIN, SUBMIT_PAUSE_S_MAX);
    jobs->submit_again_s = now_s + jobs->submit_pause_s;
    text_set(&jobs->refusal, reason);
    for (const GList *link = jobs->queued.head; link; link = link->next)
        if (!((Tracked *)link->data)->reason)
            tracked_tell_reason(link->data, reason);
    enqueue(jobs, tracked);
}

static void hold(Jobs *jobs, Tracked *tracked, const char *reason)
{
    tracked->standing = STANDING_QUEUED;
    g_queue_push_tail_link(tracked->line = &jobs->held, &tracked->link);
    tracked_tell_reason(tracked, reason);
}

/* They go first, since they are the oldest. */
static void offer_held(Jobs *jobs)
{
    for (GList *link; (link = g_queue_pop_tail_link(&jobs->held));)
        g_queue_push_head_link(((Tracked *)link->data)->line = &jobs->queued, link);
}

void jobs_expect_room(Jobs *jobs)
{
    offer_held(jobs);
    timer_set(jobs->timer, 0);
}

void job_on_answer(Job *job, AnswerKind kind, const char *reason)
{
    Tracked *tracked = (Tracked *)job;
    Jobs *jobs = tracked->jobs;
    g_assert(tracked->standing == STANDING_SUBMITTING);
    jobs->n_submitting--;
    if (kind == ANSWER_HELD) {
        hold(jobs, tracked, reason);
        return;
    }
    jobs_stir(jobs);
    tracked->known_s = clock_steady_s();
    if (kind == ANSWER_ACCEPTED || tracked->was_sighted) {
        jobs->submit_pause_s = 0;
        g_clear_pointer(&jobs->refusal, g_free);
        tracked_on_known(tracked);
    } else if (kind == ANSWER_UNSURE) {
        doubt(jobs, tracked);
        tracked_tell_reason(tracked, reason);
    } else if (kind == ANSWER_LATER) {
        on_refused(jobs, tracked, reason);
    } else {
        tracked->standing = STANDING_OVER;
        job_on_ended(job, (Outcome){OUTCOME_IMPOSSIBLE, .detail = reason});
    }
    if (tracked->ended_early) {
        tracked->ended_early = false;
        job_on_ended(job, tracked->outcome);
    }
}

bool jobs_is_ours(const Jobs *jobs, const char *name)
{
    size_t size = strlen(jobs->setup.prefix);
    return strncmp(name, jobs->setup.prefix, size) == 0 && name[size] == '-';
}

bool jobs_is_tracked(const Jobs *jobs, const char *name)
{
    return g_hash_table_contains(jobs->by_name, name);
}

Job *jobs_sight(Jobs *jobs, const char *name)
{
    Tracked *tracked = name ? g_hash_table_lookup(jobs->by_name, name) : NULL;
    if (!tracked && name && jobs_is_ours(jobs, name)) {
        tracked = tracked_new(jobs, name, NULL);
        g_hash_table_replace(jobs->by_name, tracked->job.name, tracked);
        tracked->standing = STANDING_UNSURE;
        tracked_halt(tracked, (Halt){HALT_NOW, jobs->setup.spec->grace_s});
        jobs->n_strays++;
    }
    if (!tracked || tracked->standing == STANDING_ENDED || tracked->is_missing)
        return NULL;
    tracked->was_sighted = true;
    tracked->known_s = clock_steady_s();
    if (tracked->standing == STANDING_QUEUED) /* it has turned up after all */
        g_queue_unlink(tracked->line, &tracked->link);
    if (tracked->standing == STANDING_QUEUED || tracked->standing == STANDING_UNSURE)
        tracked_on_known(tracked);
    return &tracked->job;
}

static void take_census(Jobs *jobs)
{
    jobs->census_began_s = jobs->look_began_s;
    jobs->census_due_s = INFINITY;
    g_autoptr(GList) all = g_hash_table_get_values(jobs->by_name);
    for (const GList *at = all; at; at = at->next) {
        Tracked *tracked = at->data;
        bool is_unsure = tracked->standing == STANDING_UNSURE;
        if (!is_unsure && tracked->standing != STANDING_KNOWN)
            continue;
        if (tracked->known_s >= jobs->look_began_s) {
            jobs->census_due_s = fmin(jobs->census_due_s, is_unsure ? tracked->known_s : INFINITY);
        } else if (is_unsure && !tracked->job.launch.is_adopted) {
            enqueue(jobs, tracked);
        } else {
            tracked->standing = STANDING_OVER;
            tracked->is_missing = true;
            jobs->engine->missing(jobs->engine, &tracked->job);
        }
    }
}

static void set_trouble(Jobs *jobs, const char *trouble)
{
    const BackendListener *listener = &jobs->listener.attempts;
    double now_s = clock_steady_s();
    if (!jobs->trouble)
        jobs->trouble_since_s = now_s;
    text_set(&jobs->trouble, trouble);
    bool is_told = trouble && now_s >= jobs->trouble_since_s + TROUBLE_TOLD_S;
    if (is_told || jobs->has_told_of_trouble)
        listener->waiting(listener->data, 0, trouble);
    jobs->has_told_of_trouble = is_told;

    double most_s = fmax(jobs->engine->look_s_max, trouble ? TROUBLE_PAUSE_S_MAX : 0);
    jobs->looked_s = now_s;
    jobs->look_pause_s = fmin(jobs->look_pause_s * LOOK_PAUSE_GROWTH, most_s);
    timer_set(jobs->timer, 0);
}

void jobs_on_looked(Jobs *jobs, bool is_census, const char *trouble)
{
    jobs->is_looking = false;
    jobs->has_looked |= !trouble;
    offer_held(jobs);
    if (is_census && !trouble)
        take_census(jobs);
    set_trouble(jobs, trouble);
    if (!jobs->has_looked && !jobs->has_adopted &&
        clock_steady_s() > jobs->began_s + FIRST_ANSWER_S)
        jobs_on_fatal(jobs, ERROR_FAILED, trouble);
}

void jobs_on_closed(Jobs *jobs, const char *trouble)
{
    jobs->is_looking = trouble == NULL;
    set_trouble(jobs, trouble);
    if (!trouble)
        jobs->listener.closed(jobs->listener.attempts.data);
}

void jobs_on_fatal(Jobs *jobs, ErrorCode code, const char *reason)
{
    const BackendListener *listener = &jobs->listener.attempts;
    if (!jobs->is_fatal)
        listener->failed(listener->data, code, reason);
    jobs->is_fatal = true;
}

void jobs_on_statement(Jobs *jobs, const Statement *statement)
{
    jobs->listener.attempts.stated(jobs->listener.attempts.data, statement);
}

void jobs_on_holdings(Jobs *jobs, const char *key, json_t *list)
{
    const BackendListener *listener = &jobs->listener.attempts;
    if (!listener->described)
        return;
    json_auto_t *holdings = json_pack("{sO}", key, list);
    g_autofree char *text = json_dumps(holdings, 0);
    listener->described(listener->data, text);
}

bool jobs_are_winding_up(const Jobs *jobs)
{
    return jobs->is_winding_up;
}

void jobs_remark(Jobs *jobs, const char *text)
{
    const BackendListener *listener = &jobs->listener.attempts;
    if (g_hash_table_add(jobs->remarks, g_strdup(text)))
        listener->remarked(listener->data, text);
}

static void release_ended(Jobs *jobs)
{
    while (jobs->ended->len > 0) {
        Tracked *tracked = g_ptr_array_steal_index_fast(jobs->ended, jobs->ended->len - 1);
        if (g_hash_table_lookup(jobs->by_name, tracked->job.name) == tracked)
            g_hash_table_remove(jobs->by_name, tracked->job.name);
        tracked_free(tracked);
    }
}

/* After a refusal, one at a time, until one is accepted. */
static bool may_submit(const Jobs *jobs)
{
    return jobs->queued.head && jobs->has_looked && !jobs->trouble && !jobs->is_fatal &&
           jobs->n_submitting < (jobs->refusal ? 1 : jobs->engine->submits_max);
}

static void submit_next(Jobs *jobs)
{
    Tracked *tracked = g_queue_pop_head_link(&jobs->queued)->data;
    tracked->standing = STANDING_SUBMITTING;
    jobs->n_submitting++;
    jobs->engine->submit(jobs->engine, &tracked->job);
}

static bool is_clear(const Jobs *jobs)
{
    return jobs->is_winding_up && g_hash_table_size(jobs->by_name) == 0 && !jobs->trouble &&
           jobs->census_began_s >= fmax(jobs->wound_up_s, jobs->settled_s);
}

static double look_due_s(const Jobs *jobs)
{
    if (jobs->is_looking || isnan(jobs->began_s))
        return INFINITY;
    return is_clear(jobs) ? 0 : jobs->looked_s + jobs->look_pause_s;
}

static void advance_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Jobs *jobs = data;
    while (may_submit(jobs) && clock_steady_s() >= jobs->submit_again_s)
        submit_next(jobs);
    release_ended(jobs);
    double now_s = clock_steady_s();
    if (now_s >= look_due_s(jobs)) {
        jobs->is_looking = true;
        jobs->look_began_s = now_s;
        if (is_clear(jobs))
            jobs->engine->close(jobs->engine);
        else
            jobs->engine->look(jobs->engine, now_s >= jobs->census_due_s || jobs->is_winding_up);
    }
    double due_s = fmin(look_due_s(jobs), may_submit(jobs) ? jobs->submit_again_s : INFINITY);
    timer_set(jobs->timer, jobs->ended->len > 0 ? 0 : due_s);
}

void jobs_begin(Jobs *jobs)
{
    if (isnan(jobs->began_s))
        jobs->began_s = clock_steady_s();
    jobs_stir(jobs);
}

void jobs_wind_up(Jobs *jobs, Halt halt)
{
    jobs->is_winding_up = true;
    jobs->wound_up_s = clock_steady_s();
    jobs->looked_s = 0;
    g_autoptr(GList) all = g_hash_table_get_values(jobs->by_name);
    for (const GList *at = all; at; at = at->next)
        tracked_halt(at->data, halt);
    jobs_begin(jobs);
}

const char *jobs_trouble(const Jobs *jobs)
{
    return jobs->trouble;
}

guint jobs_count_strays(const Jobs *jobs)
{
    return jobs->n_strays;
}

bool jobs_are_untouched(const Jobs *jobs)
{
    return !jobs->has_looked && !jobs->has_adopted;
}

Jobs *jobs_new(EngineSetup setup, JobsListener listener, GError **error)
{
    g_autoptr(Jobs) jobs = g_new(Jobs, 1);
    *jobs = (Jobs){
        .setup = setup,
        .listener = listener,
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .by_trial = g_hash_table_new(NULL, NULL),
        .ended = g_ptr_array_new(),
        .remarks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .timer = evtimer_new(setup.loop, advance_cb, jobs),
        .began_s = NAN,
        .census_began_s = NAN,
    };
    jobs->setup.jobs = jobs;
    jobs->engine = engine_new(&jobs->setup, error);
    return jobs->engine ? g_steal_pointer(&jobs) : NULL;
}

void jobs_free(Jobs *jobs)
{
    if (!jobs)
        return;
    release_ended(jobs);
    g_list_free_full(g_hash_table_get_values(jobs->by_name), (GDestroyNotify)tracked_free);
    if (jobs->engine)
        jobs->engine->free(jobs->engine);
    g_hash_table_unref(jobs->by_name);
    g_hash_table_unref(jobs->by_trial);
    g_ptr_array_unref(jobs->ended);
    g_hash_table_unref(jobs->remarks);
    event_free(jobs->timer);
    g_free(jobs->trouble);
    g_free(jobs->refusal);
    g_free(jobs);
}
