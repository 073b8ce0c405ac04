/* The tuner's side of the local back end: a pool of slots, grown as trials need them. */
#include "backends/local/local.h"

#include "backends/keepers.h"
#include "backends/wire.h"
#include "base/descriptors.h"
#include "keeper/family.h"
#include "keeper/roll.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SWEEP_INTERVAL_US = 20000 };

typedef struct {
    Backend backend;
    BackendSetup setup;
    int book_fd; /* that the keepers share; or -1 */
    GPtrArray *slots;
    GQueue idle; /* the slots with no process in them */
    /* Their keeper died, and their processes are not all gone yet. */
    GArray *lost_trials, *lost_workers;
    struct event *sweep;
    struct Slot *sweeper; /* that is removing their containers; or NULL */
} Local;

typedef struct Slot {
    Local *local;
    pid_t pid;
    pid_t root; /* what its command's processes descend from */
    Wire wire;
    struct event *readable;
    guint trial, worker; /* or 0 */
    guint n_sweeps;      /* that it has yet to answer */
} Slot;

static void slot_free(Slot *slot)
{
    event_free(slot->readable);
    wire_close(&slot->wire);
    TEMP_FAILURE_RETRY(waitpid(slot->pid, NULL, 0));
    g_free(slot);
}

/* A trial never runs in the tuner's session, so a child there came from the shell before exec. */
static bool is_no_stray(const Process *child, void *data)
{
    const Local *local = data;
    for (guint i = 0; i < local->slots->len; i++)
        if (((Slot *)local->slots->pdata[i])->pid == child->pid)
            return true;
    return child->session == getsid(0);
}

static void tell_of_losses(Local *local)
{
    const BackendListener *listener = &local->setup.listener;
    Outcome outcome = {.kind = OUTCOME_LOST, .detail = "its keeper process was killed"};
    for (guint i = 0; i < local->lost_trials->len; i++)
        listener->ended(listener->data, g_array_index(local->lost_trials, guint, i), &outcome);
    g_array_set_size(local->lost_trials, 0);
    for (guint i = 0; i < local->lost_workers->len; i++)
        listener->left(listener->data, g_array_index(local->lost_workers, guint, i));
    g_array_set_size(local->lost_workers, 0);
}

static Slot *slot_new(Local *local, GError **error);

/* That takes a while, so another keeper does it. */
static void sweep_containers_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                                void *data)
{
    Local *local = data;
    if (!local->sweeper && !(local->sweeper = slot_new(local, NULL))) {
        event_add(local->sweep, &(struct timeval){.tv_sec = 1});
        return;
    }
    local->sweeper->n_sweeps++;
    wire_put_bare(&local->sweeper->wire, MESSAGE_SWEEP);
    wire_flush(&local->sweeper->wire);
}

/* The tuner is a subreaper too, so it inherits the processes of a keeper that was killed. */
static void sweep_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Local *local = data;
    g_autoptr(GArray) strays = family_list(is_no_stray, local);
    for (guint i = 0; i < strays->len; i++) {
        kill(g_array_index(strays, Process, i).pid, SIGKILL);
        waitpid(g_array_index(strays, Process, i).pid, NULL, WNOHANG);
    }
    if (strays->len > 0) {
        event_add(local->sweep, &(struct timeval){.tv_usec = SWEEP_INTERVAL_US});
        return;
    }
    tell_of_losses(local);
}

static void slot_on_death(Slot *slot)
{
    Local *local = slot->local;
    if (slot->trial)
        g_array_append_val(local->lost_trials, slot->trial);
    else if (slot->worker)
        g_array_append_val(local->lost_workers, slot->worker);
    if (slot->trial || slot->worker || slot == local->sweeper)
        event_active(local->sweep, EV_TIMEOUT, 0);
    if (slot == local->sweeper)
        local->sweeper = NULL;
    g_queue_remove(&local->idle, slot);
    g_ptr_array_remove_fast(local->slots, slot);
}

static void slot_vacate(Slot *slot)
{
    slot->worker = 0;
    g_queue_push_head(&slot->local->idle, slot);
}

static void hear_of_container(Slot *slot, MessageKind kind)
{
    Local *local = slot->local;
    const BackendListener *listener = &local->setup.listener;
    Note note = wire_take_note(&slot->wire);
    if (kind == MESSAGE_STARTED) {
        listener->started(listener->data, slot->trial, slot->root);
    } else if (kind == MESSAGE_MOVED) {
        slot->root = (pid_t)note.number;
        if (slot->trial)
            listener->moved(listener->data, slot->trial, slot->root);
    } else if (kind == MESSAGE_REMARK) {
        listener->remarked(listener->data, note.text);
    } else if (--slot->n_sweeps == 0 && !event_pending(local->sweep, EV_TIMEOUT, NULL)) {
        local->sweeper = NULL;
        slot_vacate(slot);
        tell_of_losses(local);
    }
}

static void slot_readable_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Slot *slot = data;
    const BackendSetup *setup = &slot->local->setup;
    if (!wire_receive(&slot->wire)) {
        slot_on_death(slot);
        return;
    }
    for (MessageKind kind; wire_next(&slot->wire, &kind);) {
        guint trial = slot->trial, worker = slot->worker;
        if (kind == MESSAGE_REPORT) {
            Report report = wire_take_report(&slot->wire, setup->spec->n_objectives);
            setup->listener.reported(setup->listener.data, trial, &report);
        } else if (kind == MESSAGE_ENDED) {
            Outcome outcome = wire_take_ended(&slot->wire);
            slot->trial = 0;
            if (!outcome.has_worker)
                slot_vacate(slot);
            setup->listener.ended(setup->listener.data, trial, &outcome);
        } else if (kind == MESSAGE_FAILED) {
            Note note = wire_take_note(&slot->wire);
            setup->listener.failed(setup->listener.data, note.number, note.text);
        } else if (kind != MESSAGE_LEFT) {
            hear_of_container(slot, kind);
        } else if (!trial) { /* else the slot will answer that trial's start by putting it back */
            slot_vacate(slot);
            setup->listener.left(setup->listener.data, worker);
        }
    }
}

static Slot *slot_new(Local *local, GError **error)
{
    if (!descriptors_keep_spare(error))
        return NULL;
    pid_t pid = 0;
    int fd = keepers_spawn((const char *[]){NULL}, local->setup.presence_fd, local->book_fd, &pid,
                           error);
    if (fd < 0)
        return NULL;
    Slot *slot = g_new(Slot, 1);
    *slot = (Slot){.local = local, .pid = pid};
    wire_open(&slot->wire, fd);
    wire_put_setup(&slot->wire, &local->setup);
    slot->readable = event_new(local->setup.loop, fd, EV_READ | EV_PERSIST, slot_readable_cb, slot);
    event_add(slot->readable, NULL);
    g_ptr_array_add(local->slots, slot);
    return slot;
}

static Slot *slot_of_worker(const Local *local, guint worker)
{
    for (guint i = 0; i < local->slots->len; i++)
        if (((Slot *)local->slots->pdata[i])->worker == worker)
            return local->slots->pdata[i];
    return NULL;
}

static void local_start(Backend *backend, const Launch *launch)
{
    Local *local = (Local *)backend;
    const BackendListener *listener = &local->setup.listener;
    g_autoptr(GError) error = NULL;
    Slot *slot =
        launch->command ? g_queue_pop_head(&local->idle) : slot_of_worker(local, launch->worker);
    if (!slot && !launch->command) {
        listener->ended(listener->data, launch->trial, &(Outcome){.kind = OUTCOME_PUT_BACK});
        return;
    }
    if (!slot && !(slot = slot_new(local, &error))) {
        Outcome outcome = {.kind = OUTCOME_REFUSED, .detail = error->message};
        listener->ended(listener->data, launch->trial, &outcome);
        return;
    }
    slot->trial = launch->trial;
    slot->worker = launch->worker;
    slot->root = launch->command ? slot->pid : slot->root;
    wire_put_start(&slot->wire, launch);
    wire_flush(&slot->wire);
    if (!local->setup.runtime || !launch->command) /* else once its container is made */
        listener->started(listener->data, launch->trial, slot->root);
}

static void local_stop(Backend *backend, guint trial, Halt halt)
{
    const Local *local = (Local *)backend;
    for (guint i = 0; i < local->slots->len; i++) {
        Slot *slot = local->slots->pdata[i];
        if (slot->trial == trial) {
            wire_put_stop(&slot->wire, halt);
            wire_flush(&slot->wire);
        }
    }
}

static void local_dismiss(Backend *backend, guint worker)
{
    Slot *slot = slot_of_worker((Local *)backend, worker);
    if (!slot)
        return;
    wire_put_bare(&slot->wire, MESSAGE_DISMISS);
    wire_flush(&slot->wire);
}

static void local_free(Backend *backend)
{
    Local *local = (Local *)backend;
    /* All are told first, so that they end side by side. */
    for (guint i = 0; i < local->slots->len; i++)
        shutdown(((Slot *)local->slots->pdata[i])->wire.fd, SHUT_RDWR);
    g_ptr_array_unref(local->slots);
    g_queue_clear(&local->idle);
    g_array_unref(local->lost_trials);
    g_array_unref(local->lost_workers);
    event_free(local->sweep);
    descriptors_close(&local->book_fd);
    g_free(local);
}

Backend *local_backend_new(const BackendSetup *setup)
{
    prctl(PR_SET_CHILD_SUBREAPER, !setup->runtime);
    Local *local = g_new(Local, 1);
    *local = (Local){
        .backend = {local_start, local_stop, local_dismiss, .free = local_free},
        .setup = *setup,
        .book_fd = roll_new_book(),
        .slots = g_ptr_array_new_with_free_func((GDestroyNotify)slot_free),
        .lost_trials = g_array_new(FALSE, FALSE, sizeof(guint)),
        .lost_workers = g_array_new(FALSE, FALSE, sizeof(guint)),
        .sweep = evtimer_new(setup->loop, setup->runtime ? sweep_containers_cb : sweep_cb, local),
    };
    return &local->backend;
}
