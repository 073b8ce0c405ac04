/* The process behind one slot. All the slow or risky work of an attempt happens here, away from
 * the tuner's loop: making folders, launching, logging and reading output.
 *
 * An attempt ends with its command, or, if that is a reused worker, when it asks for another. */
#include "backends/local/local.h"

#include "backends/container/container.h"
#include "backends/keepers.h"
#include "backends/local/event_files.h"
#include "backends/local/feed.h"
#include "backends/local/halter.h"
#include "backends/local/program.h"
#include "backends/local/template.h"
#include "backends/wire.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "keeper/mark.h"
#include "keeper/roll.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

/* With the tuner gone nobody can use a result, and whoever killed it wants the machine back. */
static const double ORPHAN_GRACE_S = 0.5;
static const double ANSWER_S = 300e-6;
/* An attempt this short may end before its memory is measured. The kernel's own figure then stands
 * in, though it counts mapped files too. */
static const double UNMEASURED_S = 3;
/* Output waits in its pipe for this long at first, so a short trial wakes its keeper only once. */
static const double UNREAD_START_S = 0.004;

typedef struct {
    Wire wire;
    Keeper keeper;
    Program program;
    Output *output;
    Pipes pipes;
    Halter halter;
    Template template;
    Container *container;    /* NULL without an image */
    EventFiles *event_files; /* NULL without `tensorboard` */
    guint n_wanted;
    bool has_checkpoints, is_attempting, is_orphaned;
    double began_s;

    Feed feed;
    bool has_worker;   /* the command is one, and the tuner has not been told that it is gone */
    bool has_served;   /* it has finished a trial */
    bool is_flushing;  /* its trial is over, but some of the output may come only as it exits */
    char *first_line;  /* until it is ready to read that */
    double leave_by_s; /* when it is stopped, for not exiting at the end of its input */
} Slot;

/* The next trial, or a quick worker's answer, usually comes sooner than a CPU that has gone to
 * sleep can be woken. True if something came. */
static bool stay_awake(struct pollfd *watched, nfds_t count, double since_s)
{
    for (; clock_steady_s() < since_s + ANSWER_S; sched_yield())
        if (poll(watched, count, 0) > 0)
            return true;
    return false;
}

static void clear_command(Slot *slot)
{
    pipes_drain(&slot->pipes);
    pipes_close(&slot->pipes);
    feed_close(&slot->feed);
    template_rest(&slot->template);
    if (slot->container)
        container_remove(slot->container);
    wire_close_locks(&slot->wire);
    g_clear_pointer(&slot->first_line, g_free);
    slot->has_worker = slot->has_served = slot->is_flushing = false;
    slot->leave_by_s = INFINITY;
}

static void end_attempt(Slot *slot, Outcome *outcome)
{
    if (!outcome->has_worker)
        clear_command(slot);
    pipes_route(&slot->pipes, ROUTE_NOWHERE, ROUTE_NOWHERE);
    halter_end(&slot->halter, outcome);
    event_files_end(g_steal_pointer(&slot->event_files));
    output_end(slot->output, outcome);
    slot->is_attempting = false;
    wire_put_report(&slot->wire, output_report(slot->output), slot->n_wanted);
    /* A dismissed keeper just goes, and the tuner takes the attempt as lost. */
    if (!slot->keeper.is_dismissed)
        wire_put_ended(&slot->wire, outcome);
    wire_flush(&slot->wire);
    stay_awake(&(struct pollfd){slot->wire.fd, POLLIN, 0}, 1, clock_steady_s());
}

static Outcome outcome_of(const Keeper *keeper)
{
    if (keeper->was_stopped)
        return (Outcome){.kind = OUTCOME_STOPPED};
    if (WIFSIGNALED(keeper->status))
        return (Outcome){.kind = OUTCOME_SIGNALLED, .code = WTERMSIG(keeper->status)};
    return (Outcome){.kind = OUTCOME_EXITED, .code = WEXITSTATUS(keeper->status)};
}

static void reconsider_for_worker(Slot *slot, Outcome *outcome)
{
    static const char unread[] =
        "it ended without reading a trial; with reuse, it must read lines from the descriptor "
        "that BESOM_TRIALS_FD names";
    feed_close(&slot->feed);
    pipes_drain(&slot->pipes);
    if (slot->is_flushing && !slot->halter.has_stopped) {
        *outcome = (Outcome){.kind = OUTCOME_EXITED};
        output_remark(slot->output, "the worker is not reused, as it asked for the next trial "
                                    "before it had printed and flushed a result");
    } else if (slot->feed.state != FEED_WORKING && !slot->is_flushing &&
               outcome->kind != OUTCOME_STOPPED) {
        output_remark(slot->output, unread);
        if (slot->has_served)
            *outcome = (Outcome){.kind = OUTCOME_PUT_BACK};
        else if (outcome->kind == OUTCOME_EXITED && outcome->code == 0)
            *outcome = (Outcome){.kind = OUTCOME_UNFIT, .detail = unread};
    }
}

/* What keeps one trial from being forked keeps them all, so it ends the run and costs no trial. */
static void reconsider_for_template(Slot *slot, Outcome *outcome)
{
    template_listen(&slot->template, slot->output);
    if (!slot->template.refusal)
        return;
    wire_put_note(&slot->wire, MESSAGE_FAILED, (Note){ERROR_MISTAKE, slot->template.refusal});
    *outcome = (Outcome){.kind = OUTCOME_PUT_BACK};
}

static void on_command_gone(Slot *slot)
{
    if (!slot->is_attempting) {
        clear_command(slot);
        wire_put_bare(&slot->wire, MESSAGE_LEFT);
        wire_flush(&slot->wire);
        return;
    }
    Outcome outcome = outcome_of(&slot->keeper);
    if (slot->container) {
        pipes_drain(&slot->pipes);
        container_judge(slot->container, &outcome);
    }
    if (slot->has_worker && !outcome.detail)
        reconsider_for_worker(slot, &outcome);
    reconsider_for_template(slot, &outcome);
    if (!slot->container && clock_steady_s() - slot->began_s < UNMEASURED_S)
        outcome.peak_memory = slot->keeper.peak_kib * 1024;
    end_attempt(slot, &outcome);
}

static void dismiss_worker(Slot *slot, double patience_s)
{
    if (slot->feed.fd >= 0)
        slot->leave_by_s = clock_steady_s() + patience_s;
    feed_close(&slot->feed);
}

static void send_line(Slot *slot, const char *line)
{
    pipes_route(&slot->pipes, ROUTE_READER, ROUTE_READER);
    feed_send(&slot->feed, line);
}

static void on_worker_ready(Slot *slot)
{
    pipes_drain(&slot->pipes);
    if (slot->first_line) {
        if (slot->container)
            container_unlink_fifos(slot->container);
        g_autofree char *line = g_steal_pointer(&slot->first_line);
        send_line(slot, line);
    } else if (output_seems_complete(slot->output)) {
        slot->has_served = true;
        end_attempt(slot, &(Outcome){.kind = OUTCOME_EXITED, .has_worker = true});
    } else {
        /* What is still in its buffer would be taken for the next trial's. */
        slot->is_flushing = true;
        pipes_route(&slot->pipes, ROUTE_READER, ROUTE_NOWHERE);
        dismiss_worker(slot, slot->keeper.grace_s);
    }
}

/* False with errno set. */
static bool launch_worker(Slot *slot, const Launch *launch)
{
    auto_fd input_fd = feed_open(&slot->feed, slot->pipes.fifos);
    if (input_fd < 0)
        return false;
    /* What it prints as it starts is no trial's result. */
    pipes_route(&slot->pipes, ROUTE_LOG, ROUTE_LOG);
    slot->first_line = g_strdup(launch->line);
    slot->has_worker =
        program_launch(&slot->program, launch, &slot->keeper, &slot->pipes, input_fd);
    return slot->has_worker;
}

/* False with errno set. */
static bool launch_command(Slot *slot, const Launch *launch)
{
    if (!launch->command) {
        send_line(slot, launch->line);
        return true;
    }
    if (launch->line)
        return launch_worker(slot, launch);
    pipes_route(&slot->pipes, ROUTE_READER, ROUTE_READER);
    if (slot->template.modules)
        return template_launch(&slot->template, &slot->program, launch, &slot->pipes);
    return program_launch(&slot->program, launch, &slot->keeper, &slot->pipes, -1);
}

/* Returns what runs `launch` in a container; or NULL, having ended the attempt. */
static const Launch *enclose(Slot *slot, const Launch *launch)
{
    Outcome outcome;
    const Launch *attach = container_create(slot->container, launch, &outcome);
    slot->pipes.fifos = container_fifos(slot->container);
    slot->halter.root = 0;
    if (!attach)
        end_attempt(slot, &outcome);
    return attach;
}

static void begin_attempt(Slot *slot, const Launch *launch)
{
    if (!launch->command && slot->feed.fd < 0) { /* its worker went while this was on the way */
        if (!slot->keeper.is_dismissed)
            wire_put_ended(&slot->wire, &(Outcome){.kind = OUTCOME_PUT_BACK});
        wire_flush(&slot->wire);
        return;
    }
    g_autoptr(GError) error = NULL;
    Outcome outcome = {.kind = OUTCOME_REFUSED, .has_worker = slot->has_worker};
    slot->is_attempting = true;
    slot->began_s = clock_steady_s();
    if (output_begin(slot->output, launch, &error)) {
        slot->event_files = event_files_begin(launch, slot->output);
        halter_begin(&slot->halter, slot->has_checkpoints ? launch->folder : NULL);
        if (slot->container && launch->command && !(launch = enclose(slot, launch)))
            return;
        if (launch_command(slot, launch))
            return;
        if (errno != EAGAIN && errno != ENOMEM && errno != EMFILE && errno != ENFILE)
            outcome.kind = OUTCOME_UNFIT;
        error_set_errno(&error, "cannot run %s%s", launch->command[0],
                        errno == ENOEXEC ? " (has it no #! line?)" : "");
        output_remark(slot->output, error->message);
    }
    outcome.detail = error->message;
    end_attempt(slot, &outcome);
}

static void set_up(Slot *slot, SlotSetup setup)
{
    slot->output = slot->pipes.output = output_new(setup.wanted, setup.n_wanted, setup.counter);
    slot->n_wanted = setup.n_wanted;
    slot->has_checkpoints = setup.has_checkpoints;
    if (!setup.has_checkpoints) /* whose folders are watched, and whose logs a resume reads */
        output_allow_sparing(slot->output);
    slot->keeper.grace_s = setup.grace_s;
    slot->template.modules = g_strdup(setup.preload);
    g_autofree char *mark = mark_new(setup.uid);
    if (setup.runtime.program)
        slot->container = container_new(&setup, &slot->keeper, &slot->wire);
    else
        g_setenv(MARK_VARIABLE, mark, TRUE);
    g_free(setup.runtime.options);
}

static void obey(Slot *slot)
{
    slot->is_orphaned = !wire_receive(&slot->wire);
    for (MessageKind kind; !slot->is_orphaned && wire_next(&slot->wire, &kind);) {
        if (kind == MESSAGE_SETUP) {
            set_up(slot, wire_take_setup(&slot->wire));
        } else if (kind == MESSAGE_START) {
            Launch launch = wire_take_start(&slot->wire);
            begin_attempt(slot, &launch);
            g_free(launch.command);
            g_free(launch.variables);
            g_free(launch.files);
        } else if (kind == MESSAGE_STOP && slot->is_attempting) {
            Halt halt = wire_take_stop(&slot->wire);
            halter_ask(&slot->halter, halt, halt.grace_s);
        } else if (kind == MESSAGE_DISMISS) {
            dismiss_worker(slot, slot->keeper.grace_s);
        } else if (kind == MESSAGE_SWEEP) {
            container_remove_orphans(slot->container);
        }
    }
    if (slot->is_orphaned && slot->is_attempting)
        halter_ask(&slot->halter, (Halt){HALT_BETWEEN_SAVES, ORPHAN_GRACE_S}, slot->keeper.grace_s);
}

static void tend_keeper(Slot *slot)
{
    Keeper *keeper = &slot->keeper;
    bool was_dismissed = keeper->is_dismissed;
    keeper_tend(keeper);
    if (slot->is_attempting && keeper->is_dismissed && !was_dismissed)
        halter_ask(&slot->halter, (Halt){HALT_BETWEEN_SAVES, keeper->grace_s}, keeper->grace_s);
}

static void tend_worker(Slot *slot)
{
    /* What outlives a SIGTERM, or the command itself, is given no more work. */
    if (slot->is_attempting && (slot->keeper.was_stopped || !slot->keeper.leader))
        feed_close(&slot->feed);
    if (!slot->is_attempting && (slot->is_orphaned || slot->keeper.is_dismissed))
        dismiss_worker(slot, ORPHAN_GRACE_S);
    if (clock_steady_s() >= slot->leave_by_s) {
        slot->leave_by_s = INFINITY;
        keeper_stop(&slot->keeper, ORPHAN_GRACE_S);
    }
}

static int poll_timeout_ms(const Slot *slot, bool is_reading)
{
    double due_s = fmin(keeper_deadline_s(&slot->keeper), slot->leave_by_s);
    if (slot->container)
        due_s = fmin(due_s, container_deadline_s(slot->container));
    if (slot->is_attempting) {
        due_s = fmin(due_s, halter_deadline_s(&slot->halter));
        due_s = fmin(due_s, event_files_deadline_s(slot->event_files));
        due_s = fmin(due_s, is_reading ? output_report_due_s(slot->output)
                                       : slot->began_s + UNREAD_START_S);
    } else {
        due_s = fmin(due_s, template_deadline_s(&slot->template));
    }
    return isinf(due_s) ? -1 : (int)CLAMP(ceil((due_s - clock_steady_s()) * 1000), 0, G_MAXINT);
}

static void serve_once(Slot *slot)
{
    enum { WIRE = STREAM_COUNT, SIGNALS, FEED, TEMPLATE, WATCHED };
    bool is_reading = !slot->is_attempting || clock_steady_s() >= slot->began_s + UNREAD_START_S;
    struct pollfd watched[WATCHED] = {
        [STREAM_OUT] = {is_reading ? slot->pipes.fds[STREAM_OUT] : -1, POLLIN, 0},
        [STREAM_ERR] = {is_reading ? slot->pipes.fds[STREAM_ERR] : -1, POLLIN, 0},
        [WIRE] = {slot->is_orphaned ? -1 : slot->wire.fd, POLLIN, 0},
        [SIGNALS] = {slot->keeper.signal_fd, POLLIN, 0},
        [FEED] = {feed_watched_fd(&slot->feed), POLLOUT, 0},
        [TEMPLATE] = {slot->template.channel_fd, POLLIN, 0},
    };
    if (!slot->has_worker || !stay_awake(watched, WATCHED, slot->began_s))
        poll(watched, WATCHED, poll_timeout_ms(slot, is_reading));

    if (slot->container) {
        container_tend(slot->container);
        slot->halter.root = container_root(slot->container);
    }
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        if (watched[stream].revents)
            pipes_read(&slot->pipes, stream);
    if (watched[FEED].revents && feed_tend(&slot->feed, watched[FEED].revents))
        on_worker_ready(slot);
    if (watched[TEMPLATE].revents)
        template_listen(&slot->template, slot->output);
    if (watched[WIRE].revents)
        obey(slot);
    event_files_tend(slot->event_files, slot->keeper.leader);
    if (watched[SIGNALS].revents || clock_steady_s() >= keeper_deadline_s(&slot->keeper))
        tend_keeper(slot);
    if (slot->is_attempting)
        halter_tend(&slot->halter);
    if (slot->has_worker)
        tend_worker(slot);
    if (!slot->is_attempting && clock_steady_s() >= template_deadline_s(&slot->template))
        template_end(&slot->template);

    if ((slot->is_attempting || slot->has_worker) && !slot->keeper.is_busy) {
        on_command_gone(slot);
    } else if (slot->is_attempting && clock_steady_s() >= output_report_due_s(slot->output)) {
        wire_put_report(&slot->wire, output_report(slot->output), slot->n_wanted);
        wire_flush(&slot->wire);
    }
}

int local_slot_main(void)
{
    Slot slot = {.pipes.fds = {-1, -1},
                 .halter = {.keeper = &slot.keeper, .pipes = &slot.pipes, .root = getpid()},
                 .template = {.keeper = &slot.keeper, .fd = -1, .channel_fd = -1},
                 .feed.fd = -1,
                 .leave_by_s = INFINITY};
    roll_join_book(KEEPER_BOOK_FD);
    if (fcntl(KEEPER_WIRE_FD, F_SETFD, FD_CLOEXEC) != 0 ||
        fcntl(KEEPER_PRESENCE_FD, F_SETFD, FD_CLOEXEC) != 0 || !keeper_init(&slot.keeper)) {
        g_printerr(KEEPER_NAME ": cannot start: %s\n", g_strerror(errno));
        return ERROR_FAILED;
    }
    wire_open(&slot.wire, KEEPER_WIRE_FD);
    while (slot.is_attempting || slot.has_worker || !(slot.is_orphaned || slot.keeper.is_dismissed))
        serve_once(&slot);

    template_end(&slot.template);
    g_free(slot.template.modules);
    wire_close(&slot.wire);
    container_free(slot.container);
    output_free(slot.output);
    program_clear(&slot.program);
    return 0;
}
