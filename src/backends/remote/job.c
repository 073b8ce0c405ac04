/* One job, from the engine's word that it exists: its output, its halt and its end. */
#include "backends/remote/state.h"

#include "base/clock.h"
#include "base/timer.h"
#include "trial/layout.h"

#include <math.h>

static const double CANCEL_AGAIN_S = 5, OVERDUE_S = 4;

static const BackendListener *listener_of(const Tracked *tracked)
{
    return &tracked->jobs->listener.attempts;
}

static Listing list_checkpoint(const Tracked *tracked)
{
    g_autofree char *folder = trial_checkpoint_path(tracked->job.launch.folder);
    return listing_of_folder(folder);
}

static void send_report(Tracked *tracked)
{
    const BackendListener *listener = listener_of(tracked);
    listener->reported(listener->data, tracked->job.launch.trial, output_report(tracked->output));
}

static bool watches_saves(const Tracked *tracked)
{
    return tracked->saves && tracked->has_started && !tracked->job.is_cancelled;
}

static bool may_cancel(const Tracked *tracked)
{
    return tracked->is_halting && tracked->standing == STANDING_KNOWN;
}

static void set_timer(Tracked *tracked)
{
    double due_s = tracked->output ? output_report_due_s(tracked->output) : INFINITY;
    if (watches_saves(tracked) && tracked->standing == STANDING_KNOWN)
        due_s = fmin(due_s, saves_look_due_s(tracked->saves));
    if (may_cancel(tracked))
        due_s = fmin(due_s, tracked->job.is_cancelled ? tracked->cancel_again_s
                            : watches_saves(tracked)  ? tracked->halt_by_s
                                                      : 0);
    timer_set(tracked->timer, due_s);
}

static void tell_of_overdue(Tracked *tracked)
{
    const BackendListener *listener = listener_of(tracked);
    g_autofree char *reason = g_strdup_printf(
        "its job %s was cancelled, and the engine has yet to confirm its end", tracked->job.name);
    tracked->overdue_s = INFINITY;
    if (tracked->output)
        listener->waiting(listener->data, tracked->job.launch.trial, reason);
    else
        jobs_remark(tracked->jobs,
                    "waiting for the engine to confirm the end of jobs that were cancelled");
}

static void cancel_if_due(Tracked *tracked, double now_s)
{
    bool is_first = !tracked->job.is_cancelled;
    if (watches_saves(tracked)) {
        tracked->was_whole = saves_allow(tracked->saves, HALT_BETWEEN_SAVES);
        if (!saves_allow(tracked->saves, tracked->halt.kind) && now_s < tracked->halt_by_s)
            return;
    }
    if (!is_first && now_s < tracked->cancel_again_s)
        return;
    if (is_first)
        tracked->overdue_s = now_s + tracked->halt.grace_s + OVERDUE_S;
    else if (now_s > tracked->overdue_s)
        tell_of_overdue(tracked);
    double grace_s = is_first ? tracked->halt.grace_s : 0;
    tracked->job.is_cancelled = true;
    tracked->cancel_again_s = now_s + (grace_s ? grace_s : CANCEL_AGAIN_S);
    tracked->jobs->engine->cancel(tracked->jobs->engine, &tracked->job, grace_s);
    jobs_stir(tracked->jobs);
}

static void tend_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Tracked *tracked = data;
    double now_s = clock_steady_s();
    if (tracked->output && now_s >= output_report_due_s(tracked->output))
        send_report(tracked);
    if (watches_saves(tracked) &&
        (may_cancel(tracked) || now_s >= saves_look_due_s(tracked->saves)))
        saves_on_look(tracked->saves, list_checkpoint(tracked), now_s);
    if (may_cancel(tracked))
        cancel_if_due(tracked, now_s);
    if (tracked->standing != STANDING_ENDED)
        set_timer(tracked);
}

static Output *begin_output(const Jobs *jobs, const Launch *launch)
{
    const BackendListener *listener = &jobs->listener.attempts;
    g_autoptr(GError) error = NULL;
    Output *output = output_for(jobs->setup.spec);
    if (output_begin(output, launch, &error))
        return output;
    output_free(output);
    Outcome refused = {launch->is_adopted ? OUTCOME_LOST : OUTCOME_REFUSED,
                       .detail = error->message};
    listener->ended(listener->data, launch->trial, &refused);
    return NULL;
}

Tracked *tracked_new(Jobs *jobs, const char *name, const Launch *launch)
{
    Output *output = launch ? begin_output(jobs, launch) : NULL;
    if (launch && !output)
        return NULL;
    Tracked *tracked = g_new(Tracked, 1);
    *tracked = (Tracked){
        .job = {g_strdup(name), launch ? launch_copy(launch) : (Launch){0}, false, NULL},
        .jobs = jobs,
        .link.data = tracked,
        .output = output,
        .timer = evtimer_new(jobs->setup.loop, tend_cb, tracked),
        .saves = launch && spec_may_pause(jobs->setup.spec) ? g_new0(Saves, 1) : NULL,
    };
    return tracked;
}

void tracked_free(Tracked *tracked)
{
    tracked->jobs->engine->release(tracked->jobs->engine, &tracked->job);
    event_free(tracked->timer);
    output_free(tracked->output);
    launch_clear(&tracked->job.launch);
    g_free(tracked->job.name);
    g_free(tracked->reason);
    g_free(tracked->hopeless);
    g_free((char *)tracked->outcome.detail);
    g_free(tracked->saves);
    g_free(tracked);
}

void tracked_halt(Tracked *tracked, Halt halt)
{
    if (tracked->standing == STANDING_QUEUED) {
        tracked->job.is_cancelled = true;
        job_on_ended(&tracked->job, (Outcome){.kind = OUTCOME_STOPPED});
        return;
    }
    double now_s = clock_steady_s();
    double by_s = halt.kind == HALT_AFTER_SAVE ? INFINITY : now_s + halt.grace_s;
    if (tracked->is_halting) {
        halt =
            (Halt){MIN(halt.kind, tracked->halt.kind), fmin(halt.grace_s, tracked->halt.grace_s)};
        by_s = fmin(by_s, tracked->halt_by_s);
    }
    tracked->is_halting = true;
    tracked->halt = halt;
    tracked->halt_by_s = halt.kind == HALT_NOW ? now_s : by_s;
    tracked->cancel_again_s = fmin(tracked->cancel_again_s, now_s + halt.grace_s);
    if (watches_saves(tracked))
        saves_on_halt(tracked->saves);
    if (tracked->standing != STANDING_ENDED)
        set_timer(tracked);
}

void tracked_on_known(Tracked *tracked)
{
    tracked->standing = STANDING_KNOWN;
    set_timer(tracked);
}

void tracked_tell_reason(Tracked *tracked, const char *reason)
{
    const BackendListener *listener = listener_of(tracked);
    if (!tracked->output || tracked->has_started || g_strcmp0(reason, tracked->reason) == 0)
        return;
    g_free(tracked->reason);
    tracked->reason = g_strdup(reason);
    listener->waiting(listener->data, tracked->job.launch.trial, reason);
}

void job_on_pending(Job *job, const char *reason)
{
    tracked_tell_reason((Tracked *)job, reason);
}

void job_on_hopeless(Job *job, const char *reason)
{
    Tracked *tracked = (Tracked *)job;
    if (tracked->is_halting)
        return;
    tracked->hopeless = g_strdup(reason);
    tracked_halt(tracked, (Halt){HALT_NOW, 0});
}

void job_on_placed(Job *job, const char *host)
{
    Tracked *tracked = (Tracked *)job;
    const BackendListener *listener = listener_of(tracked);
    if (!host || !*host || tracked->is_placed || !tracked->output ||
        tracked->standing == STANDING_ENDED)
        return;
    tracked->is_placed = true;
    listener->placed(listener->data, job->launch.trial, host);
}

void job_on_running(Job *job)
{
    Tracked *tracked = (Tracked *)job;
    const BackendListener *listener = listener_of(tracked);
    if (tracked->has_started || !tracked->output || tracked->standing == STANDING_ENDED)
        return;
    tracked->has_started = true;
    if (tracked->saves)
        saves_begin(tracked->saves, list_checkpoint(tracked), clock_steady_s());
    listener->started(listener->data, job->launch.trial, 0);
    set_timer(tracked);
}

void job_on_output(Job *job, const char *bytes, size_t size)
{
    Tracked *tracked = (Tracked *)job;
    if (!tracked->output || size == 0 || tracked->standing == STANDING_ENDED)
        return;
    job_on_running(job);
    if (job->launch.is_adopted && !tracked->has_output)
        output_rewind(tracked->output, &job->launch);
    tracked->has_output = true;
    output_feed(tracked->output, STREAM_OUT, bytes, size);
    if (watches_saves(tracked) && output_count_reports(tracked->output) != tracked->reports_seen) {
        tracked->reports_seen = output_count_reports(tracked->output);
        saves_on_report(tracked->saves, list_checkpoint(tracked), clock_steady_s());
    }
    set_timer(tracked);
}

void job_on_chatter(Job *job, const char *bytes, size_t size)
{
    const Tracked *tracked = (Tracked *)job;
    if (tracked->output && size > 0 && tracked->standing != STANDING_ENDED)
        output_log(tracked->output, bytes, size);
}

void job_on_over(Job *job)
{
    Tracked *tracked = (Tracked *)job;
    if (tracked->standing == STANDING_KNOWN || tracked->standing == STANDING_UNSURE)
        tracked->standing = STANDING_OVER;
}

/* A job cannot be frozen, so its checkpoint is whole only if it still is as it was judged. */
static bool has_whole_checkpoint(const Tracked *tracked)
{
    if (!tracked->saves || !tracked->was_whole)
        return false;
    Listing last = list_checkpoint(tracked);
    return last.has_files && last.signature == tracked->saves->listing.signature;
}

static void tell_of_end(Tracked *tracked, Outcome outcome)
{
    const BackendListener *listener = listener_of(tracked);
    if (tracked->hopeless)
        outcome = (Outcome){OUTCOME_IMPOSSIBLE, .detail = tracked->hopeless};
    else if (tracked->job.is_cancelled)
        outcome = (Outcome){OUTCOME_STOPPED, .has_whole_checkpoint = has_whole_checkpoint(tracked)};
    if (outcome.detail)
        output_remark(tracked->output, outcome.detail);
    output_end(tracked->output, &outcome);
    if (tracked->has_output)
        send_report(tracked);
    listener->ended(listener->data, tracked->job.launch.trial, &outcome);
}

void job_on_ended(Job *job, Outcome outcome)
{
    Tracked *tracked = (Tracked *)job;
    Jobs *jobs = tracked->jobs;
    if (tracked->standing == STANDING_ENDED || tracked->ended_early)
        return;
    if (tracked->standing == STANDING_SUBMITTING) {
        tracked->ended_early = true;
        tracked->outcome = outcome;
        tracked->outcome.detail = g_strdup(outcome.detail);
        return;
    }
    if (tracked->standing == STANDING_QUEUED)
        g_queue_unlink(tracked->line, &tracked->link);
    else if (tracked->was_sighted || tracked->has_started)
        jobs->submit_again_s = jobs->submit_pause_s = 0; /* it may soon have freed some quota */
    tracked->standing = STANDING_ENDED;
    event_del(tracked->timer);
    g_ptr_array_add(jobs->ended, tracked);
    jobs_stir(jobs);
    if (tracked->output) {
        g_hash_table_remove(jobs->by_trial, GUINT_TO_POINTER(job->launch.trial));
        tell_of_end(tracked, outcome);
    }
}
