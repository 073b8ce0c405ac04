/* The process behind one slot. All the slow or risky work of an attempt happens here, away from
 * the tuner's loop: making folders, launching, logging and reading output. */
#include "backends/local/local.h"

#include "backends/local/halter.h"
#include "backends/local/wire.h"
#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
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
    Output *output;
    Pipes pipes;
    Halter halter;
    guint n_wanted;
    bool has_checkpoints, is_attempting, is_orphaned;
    double began_s;
    char *program_name, *program_path; /* the last look-up in PATH */
} Slot;

/* The next trial usually comes sooner than a CPU that has gone to sleep can be woken. */
static void stay_awake_for_answer(const Slot *slot)
{
    struct pollfd wire = {slot->wire.fd, POLLIN, 0};
    for (double until_s = clock_steady_s() + ANSWER_S;
         poll(&wire, 1, 0) == 0 && clock_steady_s() < until_s;)
        sched_yield();
}

static void end_attempt(Slot *slot, Outcome *outcome)
{
    pipes_drain(&slot->pipes);
    pipes_close(&slot->pipes);
    halter_end(&slot->halter, outcome);
    output_end(slot->output, outcome);
    wire_close_locks(&slot->wire);
    slot->is_attempting = false;
    wire_put_report(&slot->wire, output_report(slot->output), slot->n_wanted);
    /* A dismissed keeper just goes, and the tuner takes the attempt as lost. */
    if (!slot->keeper.is_dismissed)
        wire_put_ended(&slot->wire, outcome);
    wire_flush(&slot->wire);
    stay_awake_for_answer(slot);
}

static Outcome outcome_of(const Keeper *keeper)
{
    if (keeper->was_stopped)
        return (Outcome){.kind = OUTCOME_STOPPED};
    if (WIFSIGNALED(keeper->status))
        return (Outcome){.kind = OUTCOME_SIGNALLED, .code = WTERMSIG(keeper->status)};
    return (Outcome){.kind = OUTCOME_EXITED, .code = WEXITSTATUS(keeper->status)};
}

static const char *find_program(Slot *slot, const char *name)
{
    if (!slot->program_path || strcmp(name, slot->program_name) != 0) {
        g_free(slot->program_name);
        g_free(slot->program_path);
        slot->program_name = g_strdup(name);
        slot->program_path = strchr(name, '/') ? g_strdup(name) : g_find_program_in_path(name);
    }
    return slot->program_path ? slot->program_path : "";
}

static bool is_named_in(const char *variable, char *const *variables)
{
    for (; *variables; variables++)
        if (**variables == *variable &&
            strncmp(*variables, variable, strcspn(*variables, "=") + 1) == 0)
            return true;
    return false;
}

/* Borrows its strings. */
static char **environment_with(char **variables)
{
    char **merged = g_new(char *, g_strv_length(environ) + g_strv_length(variables) + 1);
    char **end = merged;
    for (char **inherited = environ; *inherited; inherited++)
        if (!is_named_in(*inherited, variables))
            *end++ = *inherited;
    while ((*end++ = *variables++))
        continue;
    return merged;
}

/* False with errno set. */
static bool launch_command(Slot *slot, const Launch *launch)
{
    int write_ends[STREAM_COUNT];
    g_autofree char **environment = environment_with(launch->variables);
    bool is_running =
        pipes_open(&slot->pipes, write_ends) &&
        keeper_launch(&slot->keeper, find_program(slot, launch->command[0]), launch->command,
                      environment, write_ends[STREAM_OUT], write_ends[STREAM_ERR]);
    int cause = errno;
    close(write_ends[STREAM_OUT]);
    close(write_ends[STREAM_ERR]);
    errno = cause;
    return is_running;
}

static void begin_attempt(Slot *slot, const Launch *launch)
{
    g_autoptr(GError) error = NULL;
    Outcome outcome = {.kind = OUTCOME_REFUSED};
    slot->is_attempting = true;
    slot->began_s = clock_steady_s();
    if (output_begin(slot->output, launch, &error)) {
        halter_begin(&slot->halter, slot->has_checkpoints ? launch->folder : NULL);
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

static void obey(Slot *slot)
{
    slot->is_orphaned = !wire_receive(&slot->wire);
    for (MessageKind kind; !slot->is_orphaned && wire_next(&slot->wire, &kind);) {
        if (kind == MESSAGE_SETUP) {
            SlotSetup setup = wire_take_setup(&slot->wire);
            slot->output = slot->pipes.output =
                output_new(setup.wanted, setup.n_wanted, setup.counter);
            slot->n_wanted = setup.n_wanted;
            slot->has_checkpoints = setup.has_checkpoints;
            slot->keeper.grace_s = setup.grace_s;
        } else if (kind == MESSAGE_START) {
            Launch launch = wire_take_start(&slot->wire);
            begin_attempt(slot, &launch);
            g_free(launch.command);
            g_free(launch.variables);
        } else if (kind == MESSAGE_STOP && slot->is_attempting) {
            Halt halt = wire_take_stop(&slot->wire);
            halter_ask(&slot->halter, halt, halt.grace_s);
        }
    }
    if (slot->is_orphaned && slot->is_attempting)
        halter_ask(&slot->halter, (Halt){HALT_BETWEEN_SAVES, ORPHAN_GRACE_S}, slot->keeper.grace_s);
}

static int poll_timeout_ms(const Slot *slot, bool is_reading)
{
    if (!slot->is_attempting)
        return -1;
    double due_s =
        fmin(fmin(keeper_deadline_s(&slot->keeper), halter_deadline_s(&slot->halter)),
             is_reading ? output_report_due_s(slot->output) : slot->began_s + UNREAD_START_S);
    return isinf(due_s) ? -1 : (int)CLAMP(ceil((due_s - clock_steady_s()) * 1000), 0, G_MAXINT);
}

static void serve_once(Slot *slot)
{
    enum { WIRE = STREAM_COUNT, SIGNALS, WATCHED };
    bool is_reading = clock_steady_s() >= slot->began_s + UNREAD_START_S;
    struct pollfd watched[WATCHED] = {
        [STREAM_OUT] = {is_reading ? slot->pipes.fds[STREAM_OUT] : -1, POLLIN, 0},
        [STREAM_ERR] = {is_reading ? slot->pipes.fds[STREAM_ERR] : -1, POLLIN, 0},
        [WIRE] = {slot->is_orphaned ? -1 : slot->wire.fd, POLLIN, 0},
        [SIGNALS] = {slot->keeper.signal_fd, POLLIN, 0},
    };
    poll(watched, WATCHED, poll_timeout_ms(slot, is_reading));

    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        if (watched[stream].revents)
            pipes_read(&slot->pipes, stream);
    if (watched[WIRE].revents)
        obey(slot);
    bool was_dismissed = slot->keeper.is_dismissed;
    if (watched[SIGNALS].revents || clock_steady_s() >= keeper_deadline_s(&slot->keeper))
        keeper_tend(&slot->keeper);
    if (!slot->is_attempting)
        return;

    if (slot->keeper.is_dismissed && !was_dismissed)
        halter_ask(&slot->halter, (Halt){HALT_BETWEEN_SAVES, slot->keeper.grace_s},
                   slot->keeper.grace_s);
    halter_tend(&slot->halter);
    if (!slot->keeper.is_busy) {
        Outcome outcome = outcome_of(&slot->keeper);
        if (clock_steady_s() - slot->began_s < UNMEASURED_S)
            outcome.peak_memory = slot->keeper.peak_kib * 1024;
        end_attempt(slot, &outcome);
    } else if (clock_steady_s() >= output_report_due_s(slot->output)) {
        wire_put_report(&slot->wire, output_report(slot->output), slot->n_wanted);
        wire_flush(&slot->wire);
    }
}

int local_slot_main(void)
{
    Slot slot = {.pipes.fds = {-1, -1}, .halter = {.keeper = &slot.keeper, .pipes = &slot.pipes}};
    if (fcntl(SLOT_WIRE_FD, F_SETFD, FD_CLOEXEC) != 0 ||
        fcntl(SLOT_PRESENCE_FD, F_SETFD, FD_CLOEXEC) != 0 || !keeper_init(&slot.keeper)) {
        g_printerr(KEEPER_NAME ": cannot start: %s\n", g_strerror(errno));
        return ERROR_FAILED;
    }
    wire_open(&slot.wire, SLOT_WIRE_FD);
    while (slot.is_attempting || !(slot.is_orphaned || slot.keeper.is_dismissed))
        serve_once(&slot);

    wire_close(&slot.wire);
    output_free(slot.output);
    g_free(slot.program_name);
    g_free(slot.program_path);
    return 0;
}
