/* The tuner's side of a remote back end. It holds each launch until the store has it, so that a
 * later tuner knows of every job, and replaces a broker that was killed. */
#include "backends/remote/remote.h"

#include "backends/keepers.h"
#include "backends/remote/channel.h"
#include "base/clock.h"

#include <sys/wait.h>
#include <unistd.h>

enum { BROKERS_MAX = 4, EXIT_POLL_US = 2000 };
/* A broker that takes longer than this to tidy up is left to finish by itself. */
static const double FAREWELL_S = 10;

typedef struct {
    Launch launch;
    guint64 ticket; /* 0 until it is asked for */
    bool is_sent, is_halted;
    Halt halt;
} Attempt;

typedef struct {
    Backend backend;
    BackendSetup setup;
    GHashTable *attempts; /* by trial */
    GQueue held;
    struct event *soon;
    Channel *channel; /* NULL once there can be no broker */
    pid_t pid;
    guint n_brokers;
    bool has_begun;
} Remote;

static void attempt_free(Attempt *attempt)
{
    launch_clear(&attempt->launch);
    g_free(attempt);
}

static void end_attempt(Remote *remote, guint trial, const Outcome *outcome)
{
    g_hash_table_remove(remote->attempts, GUINT_TO_POINTER(trial));
    remote->setup.listener.ended(remote->setup.listener.data, trial, outcome);
}

static void heard_cb(void *data, MessageKind kind, guint trial, Wire *wire)
{
    Remote *remote = data;
    const BackendListener *listener = &remote->setup.listener;
    if (kind == MESSAGE_REPORT) {
        Report report = wire_take_report(wire, remote->setup.spec->n_objectives);
        listener->reported(listener->data, trial, &report);
    } else if (kind == MESSAGE_ENDED) {
        Outcome outcome = wire_take_ended(wire);
        end_attempt(remote, trial, &outcome);
    } else if (kind == MESSAGE_STARTED) {
        listener->started(listener->data, trial, 0);
    } else if (kind == MESSAGE_PLACED) {
        listener->placed(listener->data, trial, wire_take_note(wire).text);
    } else if (kind == MESSAGE_WAITING) {
        listener->waiting(listener->data, trial, wire_take_note(wire).text);
    } else if (kind == MESSAGE_STATED) {
        Statement statement = wire_take_statement(wire);
        listener->stated(listener->data, &statement);
    } else if (kind == MESSAGE_DESCRIBED) {
        listener->described(listener->data, wire_take_note(wire).text);
    } else if (kind == MESSAGE_LEFT) {
        listener->abandoned(listener->data);
    } else if (kind == MESSAGE_REMARK) {
        listener->remarked(listener->data, wire_take_note(wire).text);
    } else {
        Note note = wire_take_note(wire);
        listener->failed(listener->data, note.number, note.text);
    }
}

static void send_attempt(Remote *remote, Attempt *attempt)
{
    attempt->is_sent = true;
    wire_put_start(channel_about(remote->channel, attempt->launch.trial), &attempt->launch);
    if (attempt->is_halted)
        wire_put_stop(channel_about(remote->channel, attempt->launch.trial), attempt->halt);
}

static void send_spec(const Remote *remote, MessageKind kind)
{
    g_autofree char *yaml = spec_to_yaml(remote->setup.spec);
    wire_put_note(channel_about(remote->channel, 0), kind, (Note){.text = yaml});
}

static void closed_cb(void *data);

static void start_broker(Remote *remote)
{
    const BackendSetup *setup = &remote->setup;
    const char *arguments[] = {REMOTE_BROKER_ROLE, setup->folder, setup->uid, NULL};
    int fd = remote->n_brokers++ < BROKERS_MAX
                 ? keepers_spawn(arguments, setup->presence_fd, -1, &remote->pid, NULL)
                 : -1;
    if (fd >= 0) {
        remote->channel = channel_open(setup->loop, fd, heard_cb, closed_cb, remote);
        send_spec(remote, MESSAGE_SETUP);
    }
    remote->has_begun = false;
    event_active(remote->soon, EV_TIMEOUT, 0);
}

static void closed_cb(void *data)
{
    Remote *remote = data;
    g_clear_pointer(&remote->channel, channel_free);
    waitpid(remote->pid, NULL, 0);
    start_broker(remote);
    GHashTableIter attempts;
    g_hash_table_iter_init(&attempts, remote->attempts);
    for (Attempt *at; remote->channel && g_hash_table_iter_next(&attempts, NULL, (void **)&at);) {
        at->launch.is_adopted = at->is_sent;
        if (at->is_sent)
            send_attempt(remote, at);
    }
    /* Whether the engine is in reach is for the new one to say. */
    remote->setup.listener.waiting(remote->setup.listener.data, 0, NULL);
}

/* After the core's actions, so that the ticket covers the records of the held launches, and so that
 * the broker has heard of every adoption before it takes any job for a stray. */
static void soon_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Remote *remote = data;
    const BackendListener *listener = &remote->setup.listener;
    if (!remote->channel) {
        listener->failed(listener->data, ERROR_FAILED,
                         "the process that tends the jobs cannot be kept running; `besom clean` "
                         "ends them, and `besom resume` adopts them");
        listener->abandoned(listener->data);
        return;
    }
    if (!remote->has_begun)
        wire_put_bare(channel_about(remote->channel, 0), MESSAGE_BEGIN);
    remote->has_begun = true;
    guint64 ticket = 0;
    for (GList *link = remote->held.tail; link && !((Attempt *)link->data)->ticket;
         link = link->prev)
        ((Attempt *)link->data)->ticket = ticket =
            ticket ? ticket : listener->commit(listener->data);
}

static void remote_on_committed(Backend *backend, guint64 ticket)
{
    Remote *remote = (Remote *)backend;
    for (Attempt *first; remote->channel && (first = g_queue_peek_head(&remote->held)) &&
                         first->ticket && first->ticket <= ticket;)
        send_attempt(remote, g_queue_pop_head(&remote->held));
}

static void remote_on_changed(Backend *backend)
{
    const Remote *remote = (Remote *)backend;
    if (remote->channel)
        send_spec(remote, MESSAGE_CHANGED);
}

static void remote_start(Backend *backend, const Launch *launch)
{
    Remote *remote = (Remote *)backend;
    Attempt *attempt = g_new(Attempt, 1);
    *attempt = (Attempt){.launch = launch_copy(launch)};
    g_hash_table_insert(remote->attempts, GUINT_TO_POINTER(launch->trial), attempt);
    if (launch->is_adopted && remote->channel)
        send_attempt(remote, attempt);
    else
        g_queue_push_tail(&remote->held, attempt);
    event_active(remote->soon, EV_TIMEOUT, 0);
}

static void remote_stop(Backend *backend, guint trial, Halt halt)
{
    Remote *remote = (Remote *)backend;
    Attempt *attempt = g_hash_table_lookup(remote->attempts, GUINT_TO_POINTER(trial));
    if (!attempt || !remote->channel)
        return;
    attempt->is_halted = true;
    attempt->halt = halt;
    if (attempt->is_sent) {
        wire_put_stop(channel_about(remote->channel, trial), halt);
    } else {
        g_queue_remove(&remote->held, attempt);
        end_attempt(remote, trial, &(Outcome){.kind = OUTCOME_PUT_BACK});
    }
}

/* Such as that a warm pool may not be released, or an upload not deleted. */
static void repeat_last_words(const Remote *remote)
{
    const BackendListener *listener = &remote->setup.listener;
    g_autofree char *path = g_build_filename(remote->setup.folder, REMOTE_LAST_WORDS_NAME, NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;
    unlink(path);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **line = lines; *line; line++)
        listener->remarked(listener->data, *line);
}

static void remote_free(Backend *backend)
{
    Remote *remote = (Remote *)backend;
    const BackendListener *listener = &remote->setup.listener;
    bool is_there = remote->channel;
    channel_free(remote->channel);
    double until_s = clock_steady_s() + (g_hash_table_size(remote->attempts) ? 0 : FAREWELL_S);
    while (is_there && (is_there = waitpid(remote->pid, NULL, WNOHANG) == 0) &&
           clock_steady_s() < until_s)
        g_usleep(EXIT_POLL_US);
    repeat_last_words(remote);
    if (is_there)
        listener->remarked(listener->data,
                           "the engine has yet to confirm that all the jobs are gone. A process "
                           "keeps trying in the background; `besom clean` makes sure");
    g_queue_clear(&remote->held);
    g_hash_table_unref(remote->attempts);
    event_free(remote->soon);
    g_free(remote);
}

Backend *remote_backend_new(const BackendSetup *setup)
{
    Remote *remote = g_new(Remote, 1);
    *remote = (Remote){
        .backend = {remote_start, remote_stop, .on_committed = remote_on_committed,
                    .on_changed = remote_on_changed, .free = remote_free},
        .setup = *setup,
        .attempts = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)attempt_free),
        .soon = evtimer_new(setup->loop, soon_cb, remote),
    };
    start_broker(remote);
    return &remote->backend;
}
