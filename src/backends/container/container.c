#include "backends/container/container.h"

#include "backends/container/order.h"
#include "backends/container/removal.h"
#include "backends/container/verdict.h"
#include "backends/local/pipes.h"
#include "base/clock.h"
#include "base/tree.h"
#include "keeper/mark.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A runtime may first have to copy or unpack a large image. */
static const double CREATE_EXTRA_S = 540;
static const double LOOK_S_MIN = 0.02, LOOK_S_MAX = 5;
/* For how long a signal waits for the processes to be seen, before the runtime is asked to send it.
 */
static const double UNSEEN_S = 1;
/* After SIGKILL, the attached runtime has this long to end by itself. */
static const double DETACH_S = 10;
static const double ABANDONED_S = 10; /* of trying to remove it, once the tuner is gone */
enum { REMOVAL_RETRY_US = 500000 };

struct Container {
    Runtime *runtime;
    char *uid, *mark;
    bool has_checkpoints;
    Keeper *keeper;
    Wire *wire;
    char *detail;

    char *name; /* NULL when there is no container */
    char *id, *program, *folder, *fifos;
    char *attach[5];
    Launch launch;
    int reader_fd; /* stands in for the worker, whose feed would else seem closed; or -1 */
    bool has_new_folder, has_run;

    Process root; /* its pid is 0 until it is found */
    double began_s, look_at_s;
    int signal; /* that is still to be sent; or 0 */
    double ask_at_s, detach_at_s;
};

static bool relay_cb(void *data, int signal)
{
    Container *container = data;
    double now_s = clock_steady_s();
    if (signal == SIGKILL && !isinf(container->detach_at_s))
        return now_s < container->detach_at_s;
    if (signal == SIGKILL)
        container->detach_at_s = now_s + DETACH_S;
    container->signal = signal;
    container->look_at_s = now_s;
    container_tend(container);
    return true;
}

Container *container_new(const SlotSetup *setup, Keeper *keeper, Wire *wire)
{
    /* What Podman leaves running is not the trial's, and may serve other containers too. */
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    Container *container = g_new(Container, 1);
    *container = (Container){.runtime = runtime_copy(&setup->runtime),
                             .uid = g_strdup(setup->uid),
                             .mark = mark_new(setup->uid),
                             .has_checkpoints = setup->has_checkpoints,
                             .keeper = keeper,
                             .wire = wire,
                             .reader_fd = -1};
    keeper->relay = relay_cb;
    keeper->relay_data = container;
    return container;
}

void container_free(Container *container)
{
    if (!container)
        return;
    runtime_free(container->runtime);
    g_free(container->uid);
    g_free(container->mark);
    g_free(container->detail);
    g_free(container);
}

static void tell(const Container *container, MessageKind kind, Note note)
{
    wire_put_note(container->wire, kind, note);
    wire_flush(container->wire);
}

static bool has_news(const Container *container, short events)
{
    return poll(&(struct pollfd){container->wire->fd, events, 0}, 1, 0) > 0;
}

static const char *const fifo_endings[] = {FIFO_OUT, FIFO_ERR, FIFO_IN};

const char *container_fifos(const Container *container)
{
    return container->fifos;
}

void container_unlink_fifos(Container *container)
{
    for (size_t i = 0; container->fifos && i < G_N_ELEMENTS(fifo_endings); i++) {
        g_autofree char *path = g_strconcat(container->fifos, fifo_endings[i], NULL);
        unlink(path);
    }
    if (container->reader_fd >= 0)
        close(container->reader_fd);
    container->reader_fd = -1;
}

static bool make_fifos(Container *container, GError **error)
{
    container->fifos = g_build_filename(container->folder, ".pipe", NULL);
    container_unlink_fifos(container);
    for (size_t i = 0; i < G_N_ELEMENTS(fifo_endings); i++) {
        g_autofree char *path = g_strconcat(container->fifos, fifo_endings[i], NULL);
        if (mkfifo(path, 0600) != 0)
            return fail_errno(error, "cannot make the named pipe %s", path);
        if (g_str_equal(fifo_endings[i], FIFO_IN))
            container->reader_fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    }
    return true;
}

static bool create(Container *container, const Launch *launch, GError **error)
{
    if ((launch->line || container->has_checkpoints) && !make_fifos(container, error))
        return false;
    Order order = {container->runtime, container->uid, container->name, container->fifos};
    g_auto(GStrv) words = order_words(&order, launch);
    RuntimeCall call = {(const char **)words, (const char **)launch->variables, CREATE_EXTRA_S,
                        container->wire->fd};
    container->id = runtime_call(container->runtime->program, call, error);
    return container->id && g_strstrip(container->id);
}

const Launch *container_create(Container *container, const Launch *launch, Outcome *outcome)
{
    container->name = g_strdup_printf("%s-trial-%u", container->mark, launch->trial);
    container->program = g_strdup(launch->command[0]);
    container->folder = g_strdup(launch->folder);
    container->has_new_folder = launch->attempt == 1;
    container->has_run = false;
    container->root = (Process){0};
    container->signal = 0;
    container->detach_at_s = INFINITY;

    g_autoptr(GError) error = NULL;
    bool is_made = create(container, launch, &error);
    if (has_news(container, POLLIN)) { /* it can only be a stop, or the tuner's end */
        *outcome = (Outcome){.kind = OUTCOME_PUT_BACK};
        return NULL;
    }
    if (!is_made) {
        g_autofree char *runtime = g_path_get_basename(container->runtime->program);
        g_free(container->detail);
        container->detail =
            g_strdup_printf("%s cannot make a container: %s", runtime, error->message);
        *outcome = (Outcome){.kind = OUTCOME_REFUSED, .detail = container->detail};
        return NULL;
    }
    container->has_run = true;
    container->look_at_s = container->began_s = clock_steady_s();
    container->ask_at_s = container->began_s + UNSEEN_S;
    tell(container, MESSAGE_STARTED, (Note){0});
    char *attach[] = {container->runtime->program, "start", "--attach", container->name, NULL};
    memcpy(container->attach, attach, sizeof attach);
    container->launch = (Launch){.command = container->attach, .line = launch->line};
    return &container->launch;
}

static bool proc_file_matches(pid_t pid, const char *file, const char *pattern)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) &&
           g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

/* The process id that a runtime gives is not used, as it may be of another machine or namespace.
 * The control group tells when the container is another user's, whose variables cannot be read. */
static bool is_inside(const Container *container, pid_t pid)
{
    g_autofree char *mark = mark_of(pid);
    if (mark)
        return g_str_equal(mark, container->name);
    g_autofree char *id = g_regex_escape_string(container->id, -1);
    return *id && proc_file_matches(pid, "cgroup", id) &&
           proc_file_matches(pid, "status", "\nNSpid:.*\\d\t1\n");
}

static void look_for_root(Container *container)
{
    Process attached;
    if (!process_look_up(container->keeper->leader, &attached))
        return;
    g_autoptr(GArray) all = family_below(0);
    for (guint i = 0; i < all->len; i++) {
        const Process *process = &g_array_index(all, Process, i);
        if (process->born >= attached.born && is_inside(container, process->pid)) {
            container->root = *process;
            tell(container, MESSAGE_MOVED, (Note){.number = process->pid});
            return;
        }
    }
}

pid_t container_root(const Container *container)
{
    return container->root.pid && kill(container->root.pid, 0) == 0 ? container->root.pid : 0;
}

/* The init is spared SIGTERM, which it would pass on a second time. */
static bool signal_directly(const Container *container)
{
    if (!container_root(container) || !process_is_alive(&container->root))
        return false;
    g_autoptr(GArray) family = family_below(container->root.pid);
    bool is_sent = container->signal == SIGKILL && kill(container->root.pid, SIGKILL) == 0;
    for (guint i = 0; i < family->len; i++)
        is_sent |= kill(g_array_index(family, Process, i).pid, container->signal) == 0;
    return is_sent;
}

static bool signal_through_runtime(Container *container)
{
    if (clock_steady_s() < container->ask_at_s)
        return false;
    const char *signal = container->signal == SIGKILL ? "--signal=KILL" : "--signal=TERM";
    RuntimeCall call = {WORDS("kill", signal, container->name), .hurry_fd = container->wire->fd};
    g_autofree char *answer = runtime_call(container->runtime->program, call, NULL);
    container->ask_at_s = answer ? 0 : clock_steady_s() + UNSEEN_S;
    return answer;
}

double container_deadline_s(const Container *container)
{
    bool has_work = container->keeper->leader && (!container->root.pid || container->signal);
    return has_work ? container->look_at_s : INFINITY;
}

void container_tend(Container *container)
{
    if (clock_steady_s() < container_deadline_s(container))
        return;
    if (!container->root.pid)
        look_for_root(container);
    if (container->signal && (signal_directly(container) || signal_through_runtime(container)))
        container->signal = 0;
    double now_s = clock_steady_s();
    double rest_s = container->signal ? 0 : (now_s - container->began_s) / 4;
    container->look_at_s = now_s + CLAMP(rest_s, LOOK_S_MIN, LOOK_S_MAX);
}

void container_judge(Container *container, Outcome *outcome)
{
    Inquest inquest = {container->runtime, container->name,  container->program,
                       container->folder,  container->fifos, container->wire->fd};
    g_free(container->detail);
    outcome->detail = container->detail = verdict_reach(&inquest, outcome);
    container->has_run = outcome->kind != OUTCOME_REFUSED;
}

/* `name` is NULL for the orphans. */
static void insist_on_removal(const Container *container, const char *name)
{
    Removal removal = {container->runtime->program, container->uid, container->wire->fd};
    double give_up_s = INFINITY;
    for (guint n_tries = 0, n_removed = 0; clock_steady_s() < give_up_s; n_tries++) {
        g_autoptr(GError) error = NULL;
        double tried_s = clock_steady_s();
        if (name ? removal_of_one(&removal, name, &error)
                 : removal_of_orphans(&removal, 0, &n_removed, &error))
            return;
        g_autofree char *remark = g_strdup_printf(
            "a trial keeps its place until its container is known to be gone; %s", error->message);
        if (n_tries == 1)
            tell(container, MESSAGE_REMARK, (Note){.text = remark});
        if (has_news(container, POLLRDHUP))
            give_up_s = fmin(give_up_s, tried_s + ABANDONED_S);
        g_usleep(REMOVAL_RETRY_US);
    }
}

void container_remove(Container *container)
{
    if (!container->name)
        return;
    insist_on_removal(container, container->name);
    container_unlink_fifos(container);
    /* Else the next try would set it aside, as the folder of a trial that was never stored. */
    if (container->has_new_folder && !container->has_run)
        tree_remove(container->folder, NULL);
    container->root = (Process){0};
    char **texts[] = {&container->name, &container->id, &container->program, &container->folder,
                      &container->fifos};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_clear_pointer(texts[i], g_free);
}

void container_remove_orphans(Container *container)
{
    insist_on_removal(container, NULL);
    tell(container, MESSAGE_SWEPT, (Note){0});
}
