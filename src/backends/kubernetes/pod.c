/* One attempt's pod, from its creation to its end. */
#include "backends/kubernetes/state.h"

#include "backends/kubernetes/template.h"
#include "base/clock.h"
#include "base/fields.h"

#include <math.h>

/* How long after its grace a deleted pod may stay before its node counts as lost: usually, and when
 * Kubernetes has itself been waiting for that node for minutes. */
static const double NODE_PATIENCE_S = 60, LOST_NODE_PATIENCE_S = 2;

/* The server gives up before the client does, so nothing appears long after a time-out. */
#define CREATE_PATH "pods?fieldValidation=Strict&timeout=25s"

Pod *pod_of(Kube *kube, Job *job)
{
    if (job->handle)
        return job->handle;
    Pod *pod = job->handle = g_new(Pod, 1);
    *pod = (Pod){.kube = kube, .job = job, .waiting.since_s = INFINITY};
    g_hash_table_insert(kube->pods, job->name, pod);
    return pod;
}

void pod_free(Pod *pod)
{
    g_hash_table_remove(pod->kube->pods, pod->job->name);
    g_queue_remove(&pod->kube->unsupplied, pod);
    api_cancel(&pod->creating);
    api_cancel(&pod->deleting);
    tail_clear(&pod->tail);
    waiting_clear(&pod->waiting);
    json_decref(pod->leaving);
    g_free((char *)pod->outcome.detail);
    g_free(pod);
}

static void refuse(Pod *pod, const ApiReply *reply, bool may_have_made_it)
{
    Refusal refusal = refusal_read(reply);
    if (refusal.is_fatal)
        jobs_on_fatal(pod->kube->setup.jobs, ERROR_MISTAKE, refusal.reason);
    bool is_sure = refusal.kind == ANSWER_UNSURE && !may_have_made_it;
    job_on_answer(pod->job, is_sure ? ANSWER_LATER : refusal.kind, refusal.reason);
    g_free(refusal.reason);
}

static void created_cb(void *data, const ApiReply *reply)
{
    Pod *pod = data;
    if (api_says_it_exists(reply))
        job_on_answer(pod->job, ANSWER_ACCEPTED, NULL);
    else
        refuse(pod, reply, true);
}

/* Where Kueue does not manage plain pods, they would ignore the queue and just run. */
static void rehearsed_cb(void *data, const ApiReply *reply)
{
    Pod *pod = data;
    Kube *kube = pod->kube;
    if (reply->trouble) {
        refuse(pod, reply, false);
    } else if (field_find(field(reply->body, "spec.schedulingGates"), "name", KUEUE_GATE)) {
        kube->has_confirmed_queue = true;
        pod_submit(pod);
    } else {
        const char *reason = "Kueue does not manage pods in this namespace, so trials would bypass "
                             "the back end's `queue`; have its `pod` integration enabled, or leave "
                             "`queue` out";
        jobs_on_fatal(kube->setup.jobs, ERROR_MISTAKE, reason);
        job_on_answer(pod->job, ANSWER_LATER, reason);
    }
}

static void supplied_cb(void *data, const ApiReply *reply)
{
    Kube *kube = data;
    for (Pod *pod; (pod = g_queue_pop_head(&kube->unsupplied));) {
        if (supplies_are_there(kube->supplies))
            pod_submit(pod);
        else
            refuse(pod, reply, false);
    }
}

void pod_submit(Pod *pod)
{
    Kube *kube = pod->kube;
    if (!supplies_are_there(kube->supplies)) {
        g_queue_push_tail(&kube->unsupplied, pod);
        supplies_upload(kube->supplies, supplied_cb, kube);
        return;
    }
    bool is_rehearsal = kube->setup.spec->backend.queue && !kube->has_confirmed_queue;
    json_auto_t *object = template_fill(kube->template, &kube->setup, pod->job);
    api_send(kube->api, &pod->creating,
             &(ApiRequest){"POST", is_rehearsal ? CREATE_PATH "&dryRun=All" : CREATE_PATH, object,
                           .on_reply = is_rehearsal ? rehearsed_cb : created_cb, .data = pod});
}

static void deleted_cb(void *data, const ApiReply *reply)
{
    Pod *pod = data;
    if (reply->status == 404)
        pod_on_seen(pod, NULL, true);
    if (reply->status == 403) {
        g_autofree char *reason = g_strdup_printf(
            "cannot stop a trial: %s; ask the cluster's administrator for that right",
            reply->trouble);
        jobs_on_fatal(pod->kube->setup.jobs, ERROR_FAILED, reason);
    }
}

void pod_delete(Pod *pod, double grace_s)
{
    /* With no grace at all, the pod would vanish before its node had confirmed the end. */
    g_autofree char *path =
        g_strdup_printf("pods/%s?gracePeriodSeconds=%.0f", pod->job->name, fmax(1, ceil(grace_s)));
    api_send(pod->kube->api, &pod->deleting,
             &(ApiRequest){"DELETE", path, .on_reply = deleted_cb, .data = pod});
}

void pod_advance(Pod *pod)
{
    if (!pod->is_over || pod->has_ended || (pod->tail.timer && !pod->tail.is_done))
        return;
    if (pod->holds_node) {
        if (!pod->leaving && !pod->deleting) /* only its sidecars are left */
            pod_delete(pod, pod->kube->setup.spec->grace_s);
        return;
    }
    pod->has_ended = true;
    if (pod->tail.loss && pod->outcome.kind == OUTCOME_EXITED && pod->outcome.code == 0)
        pod->outcome = (Outcome){
            OUTCOME_LOST,
            .detail = g_strconcat("the end of its output cannot be read: ", pod->tail.loss, NULL)};
    job_on_ended(pod->job, pod->outcome);
}

static void note_leaving(Pod *pod, const json_t *object, const PodState *state)
{
    if (!pod->leaving)
        pod->leaving_since_s = clock_steady_s();
    double patience_s =
        state->leaving_s + (state->has_lost_node ? LOST_NODE_PATIENCE_S : NODE_PATIENCE_S);
    /* A later deletion shortens the grace, but not the time that has passed. */
    pod->patience_s = fmax(pod->patience_s, patience_s);
    json_t *earlier = pod->leaving;
    pod->leaving = json_incref((json_t *)object);
    json_decref(earlier);
}

void pod_on_seen(Pod *pod, const json_t *object, bool is_deleted)
{
    Kube *kube = pod->kube;
    if (pod->has_ended || pod->is_gone)
        return;
    g_auto(PodState) state = pod_state_read(object, kube->container);
    bool is_news = (!pod->is_over && state.is_over) || is_deleted;
    pod->is_gone = is_deleted;
    pod->needs_removal = !is_deleted;
    pod->holds_node = state.holds_node && !is_deleted;
    if (is_news && !pod->is_over) {
        pod->is_over = true;
        pod->outcome = pod_outcome(object, kube->container, is_deleted);
    }
    job_on_placed(pod->job, field_text(object, "spec.nodeName"));
    if (state.leaving_s >= 0)
        note_leaving(pod, object, &state);
    if (!is_deleted)
        waiting_on_seen(pod, object, &state);
    if (state.has_started && !is_deleted && pod->job->launch.trial) {
        kube->has_run_a_pod = true;
        job_on_running(pod->job);
        tail_begin(pod);
    }
    if (is_news) {
        job_on_over(pod->job);
        tail_on_over(pod);
    }
    pod_advance(pod);
}

static void give_up_on_node(Pod *pod)
{
    g_autofree char *remark = g_strdup_printf(
        "the node %s does not confirm that its pods have ended, and is taken for lost",
        field_text_or(pod->leaving, "spec.nodeName", "of a trial"));
    jobs_remark(pod->kube->setup.jobs, remark);
    json_auto_t *object = json_incref(pod->leaving);
    pod_on_seen(pod, object, true);
    pod->needs_removal = true;
}

void pod_tend(Pod *pod, double now_s)
{
    if (pod->leaving && pod->holds_node &&
        now_s > fmax(pod->leaving_since_s, pod->kube->reachable_since_s) + pod->patience_s)
        give_up_on_node(pod);
    waiting_tend(pod, now_s);
    pod_advance(pod);
}
