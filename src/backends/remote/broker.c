/* The process that deals with the engine, for as long as the experiment may have jobs there. */
#include "backends/remote/remote.h"

#include "backends/keepers.h"
#include "backends/remote/channel.h"
#include "backends/remote/jobs.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "keeper/keeper.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

/* With the tuner gone nobody can use a result, and whoever killed it wants the machines back. */
static const double ORPHAN_GRACE_S = 1;
/* How long an engine that does not answer is tried, by a broker and by `besom clean`. */
static const double ORPHAN_PATIENCE_S = 3600, CLEAN_PATIENCE_S = 10;
/* For jobs that are cancelled, and do not end. */
static const double CLEAN_S_MAX = 120;

typedef struct {
    const char *folder, *uid;
    struct event_base *loop;
    Channel *channel; /* NULL without a tuner */
    Spec *spec;
    char *prefix, *mark;
    Jobs *jobs;
    bool had_mark, is_clear;
    GError *failure;
    double patience_s, answered_s, give_up_s;
    double spent; /* as last written down */
} Broker;

static void tell(const Broker *broker, guint trial, MessageKind kind, Note note)
{
    if (broker->channel)
        wire_put_note(channel_about(broker->channel, trial), kind, note);
}

static void started_cb(void *broker, guint trial, pid_t root G_GNUC_UNUSED)
{
    tell(broker, trial, MESSAGE_STARTED, (Note){0});
}

static void placed_cb(void *broker, guint trial, const char *host)
{
    tell(broker, trial, MESSAGE_PLACED, (Note){.text = host});
}

static void reported_cb(void *data, guint trial, const Report *report)
{
    const Broker *broker = data;
    if (broker->channel)
        wire_put_report(channel_about(broker->channel, trial), report, broker->spec->n_objectives);
}

static void ended_cb(void *data, guint trial, const Outcome *outcome)
{
    const Broker *broker = data;
    if (broker->channel)
        wire_put_ended(channel_about(broker->channel, trial), outcome);
}

static void waiting_cb(void *broker, guint trial, const char *reason)
{
    tell(broker, trial, MESSAGE_WAITING, (Note){.text = reason});
}

static void leave_word(const Broker *broker, const char *line)
{
    g_autofree char *path = g_build_filename(broker->folder, REMOTE_LAST_WORDS_NAME, NULL);
    FILE *file = fopen(path, "ae");
    if (!file)
        return;
    fprintf(file, "%s\n", line);
    fclose(file);
}

static void remarked_cb(void *data, const char *text)
{
    const Broker *broker = data;
    g_autofree char *shown = text_printable(text);
    if (!broker->spec) /* which only `besom clean` lacks */
        g_printerr("besom: %s\n", shown);
    else if (!broker->channel)
        leave_word(broker, shown);
    tell(broker, 0, MESSAGE_REMARK, (Note){.text = text});
}

static void failed_cb(void *data, ErrorCode code, const char *reason)
{
    Broker *broker = data;
    if (!broker->failure)
        error_set(&broker->failure, code, "%s", reason);
    tell(broker, 0, MESSAGE_FAILED, (Note){code, reason});
}

static void stated_cb(void *data, const Statement *statement)
{
    Broker *broker = data;
    if (broker->channel)
        wire_put_statement(channel_about(broker->channel, 0), statement);
    if (isnan(statement->spent) || statement->spent == broker->spent)
        return;
    g_autofree char *path = g_build_filename(broker->folder, STATEMENT_COST_NAME, NULL);
    /* It comes often, and after a crash the next tuner works it out anew. */
    if (file_replace_unsynced(path, number_exact(statement->spent).text))
        broker->spent = statement->spent;
}

static void described_cb(void *broker, const char *holdings)
{
    tell(broker, 0, MESSAGE_DESCRIBED, (Note){.text = holdings});
}

static void clear_cb(void *data)
{
    Broker *broker = data;
    broker->is_clear = true;
    unlink(broker->mark);
    event_base_loopbreak(broker->loop);
}

static void open_jobs(Broker *broker, const Spec *spec)
{
    g_autoptr(GError) error = NULL;
    broker->prefix = g_strconcat("besom-", broker->uid, NULL);
    broker->mark = g_build_filename(broker->folder, REMOTE_MARK_NAME, NULL);
    broker->spent = NAN;
    broker->had_mark = access(broker->mark, F_OK) == 0;
    EngineSetup setup = {spec, broker->folder, broker->prefix, broker->loop,
                         .only_cleans = !broker->channel};
    BackendListener attempts = {
        started_cb,          reported_cb,           ended_cb,
        .placed = placed_cb, .waiting = waiting_cb, .remarked = remarked_cb,
        .failed = failed_cb, .stated = stated_cb,   .described = described_cb,
        .data = broker};
    broker->jobs = jobs_new(setup, (JobsListener){attempts, clear_cb}, &error);
    if (!broker->jobs) {
        failed_cb(broker, error->code, error->message);
        return;
    }
    if (broker->had_mark)
        jobs_inherit(broker->jobs);
    if (broker->channel)
        g_file_set_contents(broker->mark, broker->prefix, -1, NULL);
}

/* With no engine to ask, an earlier tuner's job is left for a later one to adopt. */
static void refuse(Broker *broker, Launch launch)
{
    if (launch.is_adopted)
        tell(broker, 0, MESSAGE_LEFT, (Note){0});
    else
        ended_cb(broker, launch.trial, &(Outcome){.kind = OUTCOME_PUT_BACK});
    g_free(launch.command);
    g_free(launch.variables);
    g_free(launch.files);
}

static Spec *take_spec(const Broker *broker, Wire *wire)
{
    Spec *spec = spec_load(&(SpecSource){broker->folder, .text = wire_take_note(wire).text}, NULL);
    g_assert(spec);
    return spec;
}

/* The driver points into the first spec, so that one stays. */
static void heed_changes(Broker *broker, Wire *wire)
{
    g_autoptr(Spec) changed = take_spec(broker, wire);
    broker->spec->budget = changed->budget;
    broker->spec->trial_timeout_s = changed->trial_timeout_s;
    broker->spec->grace_s = changed->grace_s;
    jobs_expect_room(broker->jobs);
}

static void heard_cb(void *data, MessageKind kind, guint trial, Wire *wire)
{
    Broker *broker = data;
    if (kind == MESSAGE_SETUP) {
        broker->spec = take_spec(broker, wire);
        open_jobs(broker, broker->spec);
    } else if (!broker->jobs) {
        if (kind == MESSAGE_START)
            refuse(broker, wire_take_start(wire));
    } else if (kind == MESSAGE_START) {
        Launch launch = wire_take_start(wire);
        jobs_start(broker->jobs, &launch);
        g_free(launch.command);
        g_free(launch.variables);
        g_free(launch.files);
    } else if (kind == MESSAGE_CHANGED) {
        heed_changes(broker, wire);
    } else if (kind == MESSAGE_STOP) {
        jobs_stop(broker->jobs, trial, wire_take_stop(wire));
    } else {
        jobs_begin(broker->jobs);
    }
}

static void orphaned_cb(void *data)
{
    Broker *broker = data;
    g_clear_pointer(&broker->channel, channel_free);
    broker->answered_s = clock_steady_s();
    broker->give_up_s = broker->answered_s + ORPHAN_PATIENCE_S;
    if (broker->jobs && jobs_are_untouched(broker->jobs) && !broker->had_mark)
        clear_cb(broker);
    else if (!broker->jobs)
        event_base_loopbreak(broker->loop);
    else if (broker->spec->has_checkpoints)
        jobs_wind_up(broker->jobs, (Halt){HALT_BETWEEN_SAVES, broker->spec->grace_s});
    else
        jobs_wind_up(broker->jobs, (Halt){HALT_NOW, fmin(ORPHAN_GRACE_S, broker->spec->grace_s)});
}

/* A shutdown signals every process at once, and the tuner still needs this one. So a signal only
 * ends the trying of an engine that does not answer. */
static void patience_cb(evutil_socket_t signal G_GNUC_UNUSED, short what, void *data)
{
    Broker *broker = data;
    double now_s = clock_steady_s();
    bool is_unanswered = !broker->channel && jobs_trouble(broker->jobs);
    broker->answered_s = is_unanswered ? broker->answered_s : now_s;
    bool is_in_vain =
        what & EV_SIGNAL || broker->failure || now_s > broker->answered_s + broker->patience_s;
    if (!broker->channel && (now_s > broker->give_up_s || (is_unanswered && is_in_vain)))
        event_base_loopbreak(broker->loop);
}

static void serve(Broker *broker)
{
    struct event *events[] = {event_new(broker->loop, -1, EV_PERSIST, patience_cb, broker),
                              evsignal_new(broker->loop, SIGTERM, patience_cb, broker)};
    event_add(events[0], &(struct timeval){.tv_sec = 1});
    if (broker->channel)
        event_add(events[1], NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    event_base_dispatch(broker->loop);
    event_free(events[0]);
    event_free(events[1]);
}

static void broker_clear(Broker *broker)
{
    jobs_free(broker->jobs);
    event_base_free(broker->loop);
    spec_free(broker->spec);
    g_clear_error(&broker->failure);
    g_free(broker->prefix);
    g_free(broker->mark);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Broker, broker_clear)

int remote_broker_main(const char *folder, const char *uid)
{
    fcntl(KEEPER_WIRE_FD, F_SETFD, FD_CLOEXEC);
    fcntl(KEEPER_PRESENCE_FD, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_NAME, KEEPER_NAME);
    descriptors_allow(G_MAXUINT);
    g_auto(Broker) broker = {folder, uid, event_base_new(), .patience_s = ORPHAN_PATIENCE_S};
    broker.channel = channel_open(broker.loop, KEEPER_WIRE_FD, heard_cb, orphaned_cb, &broker);
    serve(&broker);
    return broker.is_clear ? 0 : ERROR_FAILED;
}

bool remote_clean(const Spec *spec, const char *folder, const char *uid, guint *n_jobs,
                  GError **error)
{
    g_auto(Broker) broker = {folder,
                             uid,
                             event_base_new(),
                             .patience_s = CLEAN_PATIENCE_S,
                             .answered_s = clock_steady_s(),
                             .give_up_s =
                                 clock_steady_s() + CLEAN_S_MAX + spec->backend.stop_allowance_s};
    open_jobs(&broker, spec);
    if (broker.jobs) {
        jobs_wind_up(broker.jobs, (Halt){HALT_NOW, 0});
        serve(&broker);
        *n_jobs = jobs_count_strays(broker.jobs);
    }
    if (broker.is_clear)
        return true;
    const char *trouble = broker.failure ? broker.failure->message : jobs_trouble(broker.jobs);
    return trouble
               ? fail(error, ERROR_FAILED, "%s", trouble)
               : fail(error, ERROR_FAILED,
                      "some of those named %s-* were cancelled, and have not ended", broker.prefix);
}
