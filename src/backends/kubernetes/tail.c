/* Follows a pod's log across broken streams, to END_MARK. A container that is killed prints none,
 * and then a stream that began after its end brings what there is. */
#include "backends/kubernetes/state.h"

#include "base/clock.h"
#include "base/timer.h"

static const double PAUSE_S_MIN = 0.25, PAUSE_S_MAX = 5;
/* How long a stream may be silent before it is replaced: while the container runs, once it has
 * ended, and when it should bring the rest. */
static const double SILENCE_S = 300, OVER_SILENCE_S = 2, LAST_SILENCE_S = 30;
/* How long a node may fail to give a log: when a result depends on it, and otherwise. */
static const double PATIENCE_S = 60, SHORT_PATIENCE_S = 3;

static void finish(Pod *pod, const char *loss)
{
    api_cancel(&pod->tail.call);
    event_del(pod->tail.timer);
    pod->tail.is_done = true;
    pod->tail.loss = g_strdup(loss);
    pod_advance(pod);
}

static bool is_result(const Pod *pod)
{
    return pod->outcome.kind == OUTCOME_EXITED && pod->outcome.code == 0 && !pod->job->is_cancelled;
}

static void await_data(Pod *pod)
{
    double silence_s = pod->tail.is_last_call ? LAST_SILENCE_S
                       : pod->is_over         ? OVER_SILENCE_S
                                              : SILENCE_S;
    timer_set(pod->tail.timer, clock_steady_s() + silence_s);
}

static void data_cb(void *data, const char *bytes, size_t size)
{
    Pod *pod = data;
    g_autoptr(GString) fresh = g_string_sized_new(size);
    stamps_feed(&pod->tail.stamps, bytes, size, fresh);
    if (fresh->len > 0) {
        pod->tail.pause_s = 0;
        pod->tail.failing_since_s = INFINITY;
    }
    await_data(pod);
    job_on_output(pod->job, fresh->str, fresh->len);
    if (pod->tail.stamps.has_end && pod->is_over)
        finish(pod, NULL);
}

/* Time does not count while the API server itself is out of reach. */
static bool has_run_out_of_patience(Pod *pod)
{
    bool matters = !pod->is_over || is_result(pod);
    double now_s = clock_steady_s();
    pod->tail.failing_since_s = fmin(pod->tail.failing_since_s, now_s);
    return now_s > fmax(pod->tail.failing_since_s, pod->kube->reachable_since_s) +
                       (matters ? PATIENCE_S : SHORT_PATIENCE_S);
}

static void on_stream_over(Pod *pod, const char *trouble)
{
    Tail *tail = &pod->tail;
    if (tail->stamps.has_end || (tail->is_last_call && !trouble && !is_result(pod))) {
        finish(pod, NULL);
        return;
    }
    if (tail->is_last_call && !trouble)
        trouble = "its log breaks off";
    bool is_lost = trouble && has_run_out_of_patience(pod);
    if (pod->is_gone || (is_lost && tail->is_last_call)) {
        finish(pod, pod->is_gone ? "its pod was deleted first" : trouble);
        return;
    }
    if (is_lost && !pod->kube->has_told_of_logs) {
        g_autofree char *remark = g_strconcat("cannot read a trial's output: ", trouble, NULL);
        jobs_remark(pod->kube->setup.jobs, remark);
        pod->kube->has_told_of_logs = true;
    }
    if (!trouble)
        tail->failing_since_s = INFINITY;
    tail->pause_s = CLAMP(2 * tail->pause_s, PAUSE_S_MIN, PAUSE_S_MAX);
    bool is_urgent = pod->is_over && !tail->is_last_call;
    timer_set(tail->timer, is_urgent ? 0 : clock_steady_s() + tail->pause_s);
}

static void reply_cb(void *data, const ApiReply *reply)
{
    Pod *pod = data;
    if (reply->status == 403) {
        g_autofree char *reason = g_strdup_printf(
            "besom reads results from pods' logs, but: %s; ask the cluster's administrator for "
            "that right",
            reply->trouble);
        jobs_on_fatal(pod->kube->setup.jobs, ERROR_FAILED, reason);
    }
    if (reply->status == 403 && pod->is_over)
        finish(pod, reply->trouble);
    else
        on_stream_over(pod, reply->trouble);
}

static void ask(Pod *pod)
{
    Tail *tail = &pod->tail;
    g_autoptr(GString) path = g_string_new(NULL);
    g_string_printf(path, "pods/%s/log?timestamps=true&follow=%s&container=", pod->job->name,
                    pod->is_over ? "false" : "true");
    g_string_append_uri_escaped(path, pod->kube->container, NULL, FALSE);
    if (*tail->stamps.last)
        g_string_append_uri_escaped(g_string_append(path, "&sinceTime="), tail->stamps.last, NULL,
                                    FALSE);
    tail->is_last_call = pod->is_over;
    stamps_begin_stream(&tail->stamps);
    api_send(
        pod->kube->api, &tail->call,
        &(ApiRequest){.path = path->str, .on_data = data_cb, .on_reply = reply_cb, .data = pod});
    await_data(pod);
}

static void timer_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Pod *pod = data;
    if (pod->tail.call || pod->is_gone) {
        bool was_due = pod->tail.is_last_call;
        api_cancel(&pod->tail.call);
        on_stream_over(pod, was_due ? "its node does not answer" : NULL);
    } else if (isinf(pod->kube->reachable_since_s)) {
        timer_set(pod->tail.timer, clock_steady_s() + 1);
    } else {
        ask(pod);
    }
}

void tail_begin(Pod *pod)
{
    if (pod->tail.timer)
        return;
    pod->tail.timer = evtimer_new(pod->kube->setup.loop, timer_cb, pod);
    pod->tail.failing_since_s = INFINITY;
    ask(pod);
}

void tail_on_over(Pod *pod)
{
    if (!pod->tail.timer || pod->tail.is_done)
        return;
    if (pod->tail.stamps.has_end)
        finish(pod, NULL);
    else if (pod->tail.call)
        await_data(pod);
    else
        timer_set(pod->tail.timer, 0);
}

void tail_clear(Tail *tail)
{
    api_cancel(&tail->call);
    if (tail->timer)
        event_free(tail->timer);
    g_free(tail->loss);
}
