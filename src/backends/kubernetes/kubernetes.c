#include "backends/kubernetes/kubernetes.h"

#include "backends/kubernetes/state.h"
#include "backends/kubernetes/template.h"
#include "base/clock.h"
#include "base/fields.h"

#include <math.h>
#include <unistd.h>

/* In the experiment's folder for as long as it may have pods, so that `resume` and `clean` look
 * where they are, whatever context has become the current one. */
#define CHOICE_NAME "kubernetes.json"

/* Of a pod that has ended. It is kept until the next list, so that the watch's last words about
 * that pod are not taken for a stray's. */
typedef struct {
    Kube *kube;
    char *name;
    ApiCall *call;
    bool is_done;
} Removal;

static void removal_free(void *data)
{
    Removal *removal = data;
    api_cancel(&removal->call);
    g_free(removal->name);
    g_free(removal);
}

static void closed_cb(void *data, const ApiReply *reply)
{
    Kube *kube = data;
    if (!reply->trouble)
        unlink(kube->choice_path);
    jobs_on_closed(kube->setup.jobs, reply->trouble);
}

static void removed_cb(void *data, const ApiReply *reply)
{
    Removal *removal = data;
    Kube *kube = removal->kube;
    if (reply->status == 403)
        jobs_remark(kube->setup.jobs, "you may not delete pods, so those that have ended are left");
    removal->is_done = !reply->trouble || reply->status == 403 || reply->status == 404;
    kube->n_removing -= removal->is_done;
    if (!kube->is_closing || (removal->is_done && kube->n_removing > 0))
        return;
    kube->is_closing = false;
    if (removal->is_done)
        supplies_remove(kube->supplies, closed_cb, kube);
    else
        jobs_on_closed(kube->setup.jobs, reply->trouble);
}

static void remove_pod(Removal *removal)
{
    g_autofree char *path = g_strdup_printf("pods/%s?gracePeriodSeconds=0", removal->name);
    if (!removal->is_done && !removal->call)
        api_send(removal->kube->api, &removal->call,
                 &(ApiRequest){"DELETE", path, .on_reply = removed_cb, .data = removal});
}

static void repeat_removals(Kube *kube)
{
    GHashTableIter at;
    g_hash_table_iter_init(&at, kube->removals);
    for (void *removal; kube->n_removing > 0 && g_hash_table_iter_next(&at, NULL, &removal);)
        remove_pod(removal);
}

static gboolean is_removed(void *name G_GNUC_UNUSED, void *removal, void *data G_GNUC_UNUSED)
{
    return ((Removal *)removal)->is_done;
}

static void pod_cb(void *data, const json_t *object, bool is_deleted)
{
    Kube *kube = data;
    const char *name = field_text_or(object, "metadata.name", "");
    Job *job =
        g_hash_table_contains(kube->removals, name) ? NULL : jobs_sight(kube->setup.jobs, name);
    if (job)
        pod_on_seen(pod_of(kube, job), object, is_deleted);
}

static void tend(Kube *kube)
{
    double now_s = clock_steady_s();
    GHashTableIter at;
    g_hash_table_iter_init(&at, kube->pods);
    for (void *pod; g_hash_table_iter_next(&at, NULL, &pod);)
        pod_tend(pod, now_s);
    prospects_tend(kube, now_s);
    repeat_removals(kube);
}

static void listed_cb(void *data, const char *trouble)
{
    Kube *kube = data;
    kube->reachable_since_s = trouble ? INFINITY : fmin(kube->reachable_since_s, clock_steady_s());
    if (!trouble)
        tend(kube);
    jobs_on_looked(kube->setup.jobs, true, trouble);
}

static void forbidden_cb(void *data, const char *trouble)
{
    const Kube *kube = data;
    g_autofree char *reason = g_strdup_printf(
        "%s; check the back end's `namespace`, or ask the cluster's administrator for that right",
        trouble);
    jobs_on_fatal(kube->setup.jobs, ERROR_FAILED, reason);
}

static void look(Engine *engine, bool needs_census)
{
    Kube *kube = (Kube *)engine;
    if (watch_is_live(&kube->watch) && !needs_census) {
        tend(kube);
        jobs_on_looked(kube->setup.jobs, false, NULL);
        return;
    }
    g_hash_table_foreach_remove(kube->removals, is_removed, NULL);
    watch_begin(&kube->watch);
}

static void submit(Engine *engine, Job *job)
{
    Kube *kube = (Kube *)engine;
    if (kube->choice) {
        g_autofree char *text = json_dumps(kube->choice, 0);
        g_file_set_contents(kube->choice_path, text, -1, NULL);
        g_clear_pointer(&kube->choice, json_decref);
    }
    pod_submit(pod_of(kube, job));
}

static void cancel(Engine *engine, Job *job, double grace_s)
{
    pod_delete(pod_of((Kube *)engine, job), grace_s);
}

static void missing(Engine *engine, Job *job)
{
    pod_on_seen(pod_of((Kube *)engine, job), NULL, true);
}

static void release(Engine *engine, Job *job)
{
    Kube *kube = (Kube *)engine;
    Pod *pod = job->handle;
    if (!pod)
        return;
    if (pod->has_ended) {
        Removal *removal = g_new(Removal, 1);
        *removal = (Removal){kube, g_strdup(job->name), .is_done = !pod->needs_removal};
        g_hash_table_replace(kube->removals, removal->name, removal);
        kube->n_removing += !removal->is_done;
        remove_pod(removal);
    }
    pod_free(pod);
}

static void close_down(Engine *engine)
{
    Kube *kube = (Kube *)engine;
    kube->is_closing = kube->n_removing > 0;
    if (kube->is_closing)
        repeat_removals(kube);
    else
        supplies_remove(kube->supplies, closed_cb, kube);
}

static void kube_free(Engine *engine)
{
    Kube *kube = (Kube *)engine;
    watch_clear(&kube->watch);
    prospects_clear(&kube->prospects);
    g_hash_table_unref(kube->removals);
    g_hash_table_unref(kube->pods);
    supplies_free(kube->supplies);
    api_free(kube->api);
    json_decref(kube->template);
    json_decref(kube->choice);
    g_free(kube->choice_path);
    g_free(kube);
}

static bool choose_cluster(Kube *kube, GError **error)
{
    const BackendSpec *backend = &kube->setup.spec->backend;
    json_auto_t *earlier = json_load_file(kube->choice_path, 0, NULL);
    g_auto(Kubeconfig) config = {0};
    if (!kubeconfig_load(&config, field_text_or(earlier, "context", backend->context), error))
        return false;
    const char *namespace = field_text_or(earlier, "namespace", backend->namespace);
    if (namespace) {
        g_free(config.namespace);
        config.namespace = g_strdup(namespace);
    }
    kube->choice = json_pack("{ss? ss}", "context", config.context, "namespace", config.namespace);
    kube->api = api_new(&kube->setup, &config, error);
    return kube->api;
}

static bool prepare(Kube *kube, GError **error)
{
    if (!choose_cluster(kube, error))
        return false;
    kube->supplies = supplies_new(&kube->setup, kube->api, error);
    kube->template = kube->supplies ? template_new(&kube->setup, kube->supplies, error) : NULL;
    if (!kube->template)
        return false;
    kube->container = template_container_name(kube->template);
    kube->watch = (Watch){
        kube->api,
        g_strconcat("pods?labelSelector=" EXPERIMENT_LABEL "%3D", kube->setup.prefix, "&", NULL),
        .on_object = pod_cb,
        .on_listed = listed_cb,
        .on_forbidden = forbidden_cb,
        .data = kube};
    prospects_init(kube);
    return true;
}

Engine *kubernetes_engine_new(const EngineSetup *setup, GError **error)
{
    Kube *kube = g_new(Kube, 1);
    *kube = (Kube){
        .engine = {look, submit, cancel, missing, release, close_down, kube_free, .submits_max = 16,
                   .look_s_min = 0.2, .look_s_max = 1, .settle_s = 2},
        .setup = *setup,
        .choice_path = g_build_filename(setup->folder, CHOICE_NAME, NULL),
        .reachable_since_s = INFINITY,
        .pods = g_hash_table_new(g_str_hash, g_str_equal),
        .removals = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, removal_free),
    };
    if (prepare(kube, error))
        return &kube->engine;
    kube_free(&kube->engine);
    return NULL;
}
