#include "runner/state.h"

#include "backends/local/leftovers.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/timer.h"
#include "runner/ending.h"
#include "runner/requests.h"

#include <math.h>
#include <signal.h>

/* `timeout` and `sudo` pass on a signal that the whole group got, so one Ctrl-C can come twice. */
static const double SIGNAL_ECHO_S = 0.03;

/* After a second interrupt, jobs that are not confirmed as gone by then are left to the broker. */
static const struct timeval ENGINE_PATIENCE = {.tv_sec = 3};

static const double CLOCK_JUMP_S = 1;

enum { WAITS_SHOWN_MAX = 4 };

void runner_notice(const Runner *runner, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    runner->setup.watcher.notice(runner->setup.watcher.data, text);
}

static guint64 store_run(Runner *runner, RunUpdate update)
{
    update.elapsed_s = core_status(runner->core, clock_steady_s()).elapsed_s;
    runner->clock_offset_s = clock_unix_s() - clock_steady_s();
    return store_writer_put_run(runner->store, &update);
}

guint64 runner_store_note(Runner *runner)
{
    return store_run(runner, (RunUpdate){RUN_RUNNING, .note = runner->note});
}

guint64 runner_store_changes(Runner *runner)
{
    g_autofree char *spec_yaml = spec_to_yaml(runner->setup.spec);
    g_autofree char *gpus = capacity_gpu_changes(runner->setup.capacity);
    return store_run(runner, (RunUpdate){RUN_RUNNING, .note = runner->note, .spec_yaml = spec_yaml,
                                         .gpu_changes = gpus});
}

static void act(Runner *runner, const Action *action)
{
    switch (action->kind) {
    case ACTION_SUGGEST:
        suggester_suggest(runner->suggester, action->point);
        break;
    case ACTION_RECALL:
        suggester_recall(runner->suggester, action->point, action->record);
        break;
    case ACTION_OBSERVE:
        suggester_observe(runner->suggester, &action->result);
        break;
    case ACTION_START:
        runner->has_launched = true;
        if (runner->remote)
            submitter_start(runner, action);
        else
            launcher_start(runner->launcher, action);
        break;
    case ACTION_STOP:
        if (runner->remote)
            runner->remote->stop(runner->remote, action->trial, action->halt);
        else
            launcher_stop(runner->launcher, action->trial, action->halt);
        break;
    case ACTION_RECORD:
        if (action->curves)
            store_writer_put_curves(runner->store, action->trial, action->curves);
        store_writer_put_trial(runner->store, action->record, action->is_news);
        break;
    case ACTION_COPY:
        janitor_copy(runner->janitor, action->source, action->trial);
        break;
    }
}

void runner_act(Runner *runner)
{
    for (Action action; core_next_action(runner->core, &action);)
        act(runner, &action);
}

static void follow_deadline(Runner *runner)
{
    double deadline_s = core_deadline_s(runner->core);
    if (deadline_s == runner->deadline_s)
        return;
    runner->deadline_s = deadline_s;
    timer_set(runner->deadline, deadline_s);
}

/* Actions lead to events at once, which come back here; the outermost call does the acting. */
void runner_handle(Runner *runner, Event event)
{
    core_handle(runner->core, (Moment){clock_steady_s(), clock_unix_s()}, &event);
    if (runner->is_acting)
        return;
    runner->is_acting = true;
    runner_act(runner);
    runner->is_acting = false;

    follow_deadline(runner);
    CoreStatus status = core_status(runner->core, 0);
    if (runner->launcher && status.is_ramping != runner->is_eager)
        devices_set_eager(runner->setup.capacity->devices, runner->is_eager = status.is_ramping);
    if (status.ending != ENDING_NONE)
        store_writer_hurry(runner->store);
    if (core_is_over(runner->core))
        event_base_loopbreak(runner->loop);
}

/* If nothing fits any more, the old sizing stands, and the core ends the run with the reason. */
void runner_resize(Runner *runner, GpuSet evict)
{
    Capacity *capacity = runner->setup.capacity;
    capacity_size(capacity, NULL);
    suggester_resize(runner->suggester, &capacity->sizing);
    runner_handle(runner, (Event){EVENT_OFFERED, .offer = &capacity->offer,
                                  .sizing = &capacity->sizing, .evict = evict});
}

static void suggested_cb(void *data, const double *point)
{
    runner_handle(data, (Event){EVENT_SUGGESTED, .point = point});
}

static void janitor_cb(void *data, Event event)
{
    runner_handle(data, event);
}

static void clash_cb(void *data, const char *path)
{
    runner_notice(
        data,
        "trials that run side by side are rewriting the same file, %s. Give each its own: pass "
        "it a path under {trial_dir}",
        path);
}

static void deadline_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    ((Runner *)data)->deadline_s = NAN;
    runner_handle(data, (Event){.kind = EVENT_TICK});
}

/* Readers that cannot ask the tuner find in the store what keeps it from using its capacity. */
static void store_note(Runner *runner, const GArray *waits)
{
    const Wait *unusual = waits_first_unusual(waits);
    if (g_strcmp0(unusual ? unusual->reason : NULL, runner->note) == 0)
        return;
    g_free(runner->note);
    runner->note = unusual ? g_strdup(unusual->reason) : NULL;
    runner_store_note(runner);
}

static void refresh(Runner *runner)
{
    surveys_check_driver(runner);
    CoreStatus status = core_status(runner->core, clock_steady_s());
    g_autoptr(GArray) waits = core_waits(runner->core, WAITS_SHOWN_MAX);
    store_note(runner, waits);
    runner->setup.watcher.refresh(runner->setup.watcher.data, &status, waits);
}

static void each_second_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Runner *runner = data;
    /* Readers, and a resume after a crash, count the time since the run was stored as spent. */
    if (fabs(clock_unix_s() - clock_steady_s() - runner->clock_offset_s) > CLOCK_JUMP_S)
        runner_store_note(runner);
    janitor_measure(runner->janitor, 0);
    refresh(runner);
}

static void show_committed(Runner *runner, GError **trouble)
{
    g_autoptr(GPtrArray) records = store_writer_take(runner->store, trouble);
    for (guint i = 0; i < records->len; i++) {
        runner->setup.watcher.stored(runner->setup.watcher.data, records->pdata[i], false);
        janitor_on_stored(runner->janitor, records->pdata[i]);
    }
}

static void committed_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Runner *runner = data;
    g_autoptr(GError) trouble = NULL;
    show_committed(runner, &trouble);
    if (runner->remote)
        runner->remote->on_committed(runner->remote, store_writer_ticket(runner->store));
    control_release(runner->control, store_writer_ticket(runner->store), trouble);
    if (trouble)
        runner_handle(runner, (Event){EVENT_STORE_FAILED, .text = trouble->message});
    else
        runner_handle(
            runner, (Event){EVENT_COMMITTED, .is_settled = store_writer_is_settled(runner->store)});
    refresh(runner);
}

static void hang_up_cb(evutil_socket_t signal G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    const RunWatcher *watcher = &((Runner *)data)->setup.watcher;
    watcher->hung_up(watcher->data);
}

static void interrupt_cb(evutil_socket_t signal, short what G_GNUC_UNUSED, void *data)
{
    Runner *runner = data;
    if (runner->signal && clock_steady_s() - runner->signalled_s < SIGNAL_ECHO_S)
        return;
    runner->signal = signal;
    runner->signalled_s = clock_steady_s();
    CoreStatus status = core_status(runner->core, 0);
    if (status.ending == ENDING_NONE && status.active > 0)
        runner_notice(runner, "stopping the running trials, within %s; Ctrl-C again kills them now",
                      number_duration(runner->setup.spec->grace_s).text);
    if (status.ending != ENDING_NONE && (runner->remote || runner->may_have_containers))
        event_base_loopexit(runner->loop, &ENGINE_PATIENCE);
    runner_handle(runner, (Event){.kind = EVENT_INTERRUPT});
}

/* EV_PERSIST alone is for a call each second. */
static struct event *listen_for(Runner *runner, int fd, short what, event_callback_fn callback)
{
    struct event *event = event_new(runner->loop, fd, what, callback, runner);
    g_ptr_array_add(runner->events, event);
    event_add(event, what == EV_PERSIST ? &(struct timeval){.tv_sec = 1} : NULL);
    return event;
}

static bool open_loop(Runner *runner, GError **error)
{
    const RunSetup *setup = &runner->setup;
    Devices *devices = setup->capacity->devices;
    runner->loop = event_base_new();
    runner->control =
        control_listen(runner->loop, claim_token(setup->claim), requests_handle, runner, error);
    if (!runner->control || (devices && !devices_watch(devices, error)))
        return false;
    runner->suggester = suggester_new(&setup->capacity->sizing, setup->lessons, runner->loop,
                                      suggested_cb, runner, error);
    if (runner->suggester)
        runner->janitor =
            janitor_new(setup->spec, setup->folder, runner->loop, janitor_cb, runner, error);
    if (!runner->janitor)
        return false;
    runner->deadline = listen_for(runner, -1, 0, deadline_cb);
    listen_for(runner, -1, EV_PERSIST, each_second_cb);
    listen_for(runner, store_writer_fd(runner->store), EV_READ | EV_PERSIST, committed_cb);
    listen_for(runner, SIGINT, EV_SIGNAL | EV_PERSIST, interrupt_cb);
    listen_for(runner, SIGTERM, EV_SIGNAL | EV_PERSIST, interrupt_cb);
    listen_for(runner, SIGHUP, EV_SIGNAL | EV_PERSIST, hang_up_cb);

    BackendSetup backend = {
        .spec = setup->spec,
        .loop = runner->loop,
        .listener = hearing_listener(runner),
        .presence_fd = claim_presence_fd(setup->claim),
        .folder = setup->folder,
        .uid = store_writer_uid(runner->store),
        .runtime = setup->capacity->runtime,
    };
    if (!devices) {
        runner->remote = submitter_open(backend);
        return true;
    }
    listen_for(runner, devices_fd(devices), EV_READ | EV_PERSIST, surveys_take_cb);
    runner->launcher = launcher_new(&backend, setup->capacity);
    g_autofree char *home = g_path_get_dirname(setup->folder);
    runner->clashes = clashes_watch(runner->loop, setup->spec, home, clash_cb, runner);
    return true;
}

static bool end_leftovers(const Runner *runner, GError **error)
{
    g_autofree char *removed = NULL;
    bool is_clean = leftovers_end(runner->setup.spec, runner->setup.folder,
                                  store_writer_uid(runner->store), &removed, error);
    if (removed)
        runner_notice(runner, "removed %s that had been left behind", removed);
    return is_clean;
}

/* So that no trial runs twice at once, and whatever this run leaves can be found. */
static bool prepare_machine(Runner *runner, GError **error)
{
    const RunSetup *setup = &runner->setup;
    if (setup->is_resumed && !spec_is_remote(setup->spec) && !end_leftovers(runner, error))
        return false;
    const Runtime *runtime = setup->capacity->runtime;
    runner->may_have_containers = runtime;
    return !runtime || leftovers_expect(setup->folder, runtime, error);
}

Runner *runner_new(const RunSetup *setup, GError **error)
{
    g_autoptr(Runner) runner = g_new(Runner, 1);
    *runner = (Runner){
        .setup = *setup,
        .core = core_new(&setup->capacity->sizing, setup->elapsed_s),
        .events = g_ptr_array_new_with_free_func((GDestroyNotify)event_free),
        .deadline_s = INFINITY,
    };
    while (!claim_await_keepers(setup->claim, CLAIM_BEAT_S))
        runner_notice(runner, "waiting for the last processes of the earlier run to end");

    g_autofree char *directory = g_get_current_dir();
    runner->store = store_writer_open(setup->folder, setup->claim, setup->spec, directory,
                                      setup->is_resumed ? NULL : setup->lessons, error);
    if (!runner->store || !prepare_machine(runner, error))
        return NULL;
    runner_store_changes(runner);
    return open_loop(runner, error) && (!setup->is_resumed || runner_restore(runner, error))
               ? g_steal_pointer(&runner)
               : NULL;
}

static void close_backend(Runner *runner)
{
    g_clear_pointer(&runner->launcher, launcher_free);
    Backend *remote = g_steal_pointer(&runner->remote);
    if (remote)
        remote->free(remote);
}

RunResult runner_run(Runner *runner)
{
    Disk disk = janitor_first_look(runner->janitor);
    runner_handle(runner, (Event){EVENT_DISK, .disk = &disk});
    if (!core_is_over(runner->core))
        event_base_dispatch(runner->loop);
    close_backend(runner);

    CoreStatus status = core_status(runner->core, clock_steady_s());
    g_autofree char *note = ending_note(runner->setup.spec, &status);
    store_run(runner, (RunUpdate){ending_state(&status), .note = note});
    store_writer_finish(runner->store);
    g_autoptr(GError) trouble = NULL;
    show_committed(runner, &trouble);
    return (RunResult){
        .ending = status.ending,
        .signal = runner->signal,
        .last_failed = status.last_failed,
        .skipped = suggester_skipped(runner->suggester),
        .has_launched = runner->has_launched,
        .is_mistaken = runner->is_mistaken,
        .trouble = g_strdup(trouble ? trouble->message : status.trouble),
    };
}

void runner_free(Runner *runner)
{
    if (!runner)
        return;
    close_backend(runner);
    janitor_free(runner->janitor);
    control_free(runner->control);
    suggester_free(runner->suggester);
    clashes_free(runner->clashes);
    g_ptr_array_unref(runner->events);
    g_clear_pointer(&runner->loop, event_base_free);
    g_autoptr(GError) trouble = NULL;
    if (runner->may_have_containers && !end_leftovers(runner, &trouble))
        runner_notice(runner, "%s", trouble->message);
    store_writer_free(runner->store);
    core_free(runner->core);
    json_decref(runner->holdings);
    g_free(runner->note);
    g_free(runner);
}
