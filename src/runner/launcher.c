#include "runner/launcher.h"

#include "backends/local/local.h"
#include "runner/environment.h"
#include "runner/workers.h"
#include "spec/conventions/hooks.h"
#include "trial/layout.h"

typedef enum {
    PHASE_CLEARING, /* idle workers are leaving its GPUs */
    PHASE_CLAIMING,
    PHASE_CHECKING, /* in place of a claim, as its worker has the GPUs already */
    PHASE_RUNNING,
    PHASE_RECHECKING,
} Phase;

typedef struct {
    Action start;
    Phase phase;
    Outcome outcome; /* what it ends with, if the answer is no or never comes */
    guint worker;
} GpuAttempt;

struct Launcher {
    const Capacity *capacity;
    const char *folder;
    BackendListener listener;
    Backend *backend;
    Workers *workers;    /* NULL without `reuse` */
    GHashTable *on_gpus; /* trial to GpuAttempt */
};

static void gpu_attempt_free(GpuAttempt *attempt)
{
    if (!attempt)
        return;
    g_free((char *)attempt->outcome.detail);
    g_free(attempt);
}

static GpuAttempt *find(const Launcher *launcher, guint trial)
{
    return g_hash_table_lookup(launcher->on_gpus, GUINT_TO_POINTER(trial));
}

static void end(Launcher *launcher, guint trial, const Outcome *outcome)
{
    GpuAttempt *attempt = find(launcher, trial);
    g_hash_table_steal(launcher->on_gpus, GUINT_TO_POINTER(trial));
    if (launcher->workers)
        workers_on_ended(launcher->workers, trial, outcome->has_worker);
    devices_on_ended(launcher->capacity->devices, trial);
    launcher->listener.ended(launcher->listener.data, trial, outcome);
    gpu_attempt_free(attempt);
}

static void started_cb(void *data, guint trial, pid_t root)
{
    const Launcher *launcher = data;
    devices_on_started(launcher->capacity->devices, trial, root);
    launcher->listener.started(launcher->listener.data, trial, root);
}

static void moved_cb(void *launcher, guint trial, pid_t root)
{
    devices_on_started(((Launcher *)launcher)->capacity->devices, trial, root);
}

static void remarked_cb(void *data, const char *text)
{
    const BackendListener *listener = &((Launcher *)data)->listener;
    listener->remarked(listener->data, text);
}

static void failed_cb(void *data, ErrorCode code, const char *reason)
{
    const BackendListener *listener = &((Launcher *)data)->listener;
    listener->failed(listener->data, code, reason);
}

static void reported_cb(void *data, guint trial, const Report *report)
{
    const BackendListener *listener = &((Launcher *)data)->listener;
    listener->reported(listener->data, trial, report);
}

/* A GPU may have been lost, or taken by someone else, since the last look. */
static void ended_cb(void *data, guint trial, const Outcome *outcome)
{
    Launcher *launcher = data;
    GpuAttempt *attempt = find(launcher, trial);
    bool may_be_blameless =
        outcome->kind == OUTCOME_SIGNALLED ||
        (outcome->kind == OUTCOME_EXITED && (outcome->code != 0 || outcome->is_out_of_gpu_memory));
    if (!attempt || !may_be_blameless) {
        end(launcher, trial, outcome);
        return;
    }
    attempt->phase = PHASE_RECHECKING;
    attempt->outcome = *outcome;
    attempt->outcome.detail = g_strdup(outcome->detail);
    devices_recheck(launcher->capacity->devices, trial);
}

/* `worker` is one that is running already, or 0. */
static void launch(const Launcher *launcher, const Action *start, guint worker, const GArray *locks)
{
    const Capacity *capacity = launcher->capacity;
    const TrialRecord *record = start->record;
    g_autofree char *folder = trial_folder_path(launcher->folder, record->id);
    g_autofree char *checkpoint = trial_checkpoint_path(folder);
    TrialPlace place = {record->id, folder, checkpoint, .n_cpus = start->threads,
                        .n_gpus = gpu_set_count(start->gpus)};
    g_autofree char *line =
        launcher->workers ? render_trial_line(capacity->spec, record->point, &place) : NULL;
    Launch launch = {.trial = record->id,
                     .attempt = record->attempts,
                     .folder = folder,
                     .worker = worker,
                     .line = line};
    if (worker) {
        launcher->backend->start(launcher->backend, &launch);
        return;
    }

    /* A trial that was given no GPU must not help itself to one. */
    bool hides_gpus =
        capacity->offer.machine->n_gpus > 0 || capacity->offer.resources->wants_no_gpu;
    g_autofree char *gpus =
        start->gpus ? devices_visible_value(capacity->devices, start->gpus, capacity->runtime)
                    : g_strdup(hides_gpus ? "" : NULL);
    g_auto(GStrv) command = render_command(capacity->spec, record->point, &place);
    g_auto(GStrv) variables = environment_of_trial(capacity->spec, record->point, &place, gpus);
    g_auto(GStrv) files = render_files(capacity->spec, record->point, &place);
    g_autofree char *events_folder = render_events_folder(capacity->spec, &place);
    launch.events_folder = events_folder;
    launch.shares_events_folder = events_folder && hooks_share_events_folder(capacity->spec);
    launch.files = files;
    launch.command = command;
    launch.variables = variables;
    launch.locks = locks ? (int *)locks->data : NULL;
    launch.n_locks = locks ? locks->len : 0;
    launch.worker = launcher->workers ? workers_add(launcher->workers, start) : 0;
    launcher->backend->start(launcher->backend, &launch);
}

static guint take_idle_worker(const Launcher *launcher, const Action *start)
{
    return launcher->workers ? workers_take_idle(launcher->workers, start) : 0;
}

static void ask_for_gpus(const Launcher *launcher, GpuAttempt *attempt)
{
    const Action *start = &attempt->start;
    if (launcher->workers && !workers_make_way(launcher->workers, start))
        return;
    attempt->worker = take_idle_worker(launcher, start);
    attempt->outcome.has_worker = attempt->worker;
    attempt->phase = attempt->worker ? PHASE_CHECKING : PHASE_CLAIMING;
    if (attempt->worker)
        devices_recheck(launcher->capacity->devices, start->trial);
    else
        devices_claim(launcher->capacity->devices, start->trial, start->gpus);
}

static void left_cb(void *data, guint worker)
{
    const Launcher *launcher = data;
    workers_on_left(launcher->workers, worker);
    g_autoptr(GList) attempts = g_hash_table_get_values(launcher->on_gpus);
    for (const GList *at = attempts; at; at = at->next)
        if (((GpuAttempt *)at->data)->phase == PHASE_CLEARING)
            ask_for_gpus(launcher, at->data);
}

void launcher_start(Launcher *launcher, const Action *start)
{
    if (!start->gpus) {
        launch(launcher, start, take_idle_worker(launcher, start), NULL);
        return;
    }
    GpuAttempt *attempt = g_new(GpuAttempt, 1);
    *attempt = (GpuAttempt){*start, PHASE_CLEARING, .outcome.kind = OUTCOME_PUT_BACK};
    g_hash_table_insert(launcher->on_gpus, GUINT_TO_POINTER(start->trial), attempt);
    ask_for_gpus(launcher, attempt);
}

static bool is_awaited(const GpuAttempt *attempt, const Answer *answer)
{
    if (answer->is_claim)
        return attempt->phase == PHASE_CLAIMING && answer->gpus == attempt->start.gpus;
    return attempt->phase == PHASE_CHECKING || attempt->phase == PHASE_RECHECKING;
}

void launcher_on_answer(Launcher *launcher, const Answer *answer)
{
    GpuAttempt *attempt = find(launcher, answer->trial);
    if (!attempt || !is_awaited(attempt, answer))
        return; /* it was for an attempt that was stopped meanwhile */
    bool may_start = attempt->phase == PHASE_CHECKING
                         ? machine_has_free(launcher->capacity->offer.machine, attempt->start.gpus)
                         : answer->is_claim && answer->is_granted;
    if (may_start) {
        attempt->phase = PHASE_RUNNING;
        launch(launcher, &attempt->start, attempt->worker, answer->locks);
    } else {
        end(launcher, answer->trial, &attempt->outcome);
    }
}

void launcher_give_up_on_answers(Launcher *launcher)
{
    g_autoptr(GList) trials = g_hash_table_get_keys(launcher->on_gpus);
    for (const GList *at = trials; at; at = at->next) {
        const GpuAttempt *attempt = find(launcher, GPOINTER_TO_UINT(at->data));
        if (attempt && attempt->phase != PHASE_RUNNING)
            end(launcher, attempt->start.trial, &attempt->outcome);
    }
}

void launcher_stop(Launcher *launcher, guint trial, Halt halt)
{
    const GpuAttempt *attempt = find(launcher, trial);
    if (attempt && attempt->phase != PHASE_RUNNING)
        end(launcher, trial, &attempt->outcome);
    else
        launcher->backend->stop(launcher->backend, trial, halt);
}

Launcher *launcher_new(const BackendSetup *setup, const Capacity *capacity)
{
    Launcher *launcher = g_new(Launcher, 1);
    BackendSetup inner = *setup;
    inner.listener = (BackendListener){started_cb, reported_cb, ended_cb,  left_cb,
                                       moved_cb,   remarked_cb, failed_cb, .data = launcher};
    *launcher = (Launcher){
        .capacity = capacity,
        .folder = setup->folder,
        .listener = setup->listener,
        .backend = local_backend_new(&inner),
        .on_gpus = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)gpu_attempt_free),
    };
    if (setup->spec->reuses)
        launcher->workers = workers_new(setup->loop, capacity, launcher->backend);
    return launcher;
}

void launcher_free(Launcher *launcher)
{
    if (!launcher)
        return;
    workers_free(launcher->workers);
    launcher->backend->free(launcher->backend);
    g_hash_table_unref(launcher->on_gpus);
    g_free(launcher);
}
