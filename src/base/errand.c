#include "base/errand.h"

#include "base/text.h"
#include "base/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_SIZE_MAX = 64 << 20, TROUBLE_SIZE_MAX = 600 };

typedef struct {
    Errand *errand;
    struct event *readable;
    GString *text;
} Outlet;

struct Errand {
    char *program;
    double timeout_s;
    ErrandDone *done;
    void *data;

    pid_t pid;   /* 0 unless it is still to be reaped */
    int failure; /* to start it: an errno value */
    char *why_killed;
    Outlet out, err;
    struct event *timer, *child_ended;
};

static void kill_because(Errand *errand, const char *why)
{
    if (!errand->why_killed)
        errand->why_killed = g_strdup_printf("%s %s", errand->program, why);
    if (errand->pid)
        kill(-errand->pid, SIGKILL);
}

/* False when nothing more is there for now. */
static bool read_some(Outlet *outlet)
{
    char bytes[1 << 16];
    ssize_t size = TEMP_FAILURE_RETRY(read(event_get_fd(outlet->readable), bytes, sizeof bytes));
    bool is_full = outlet->text->len > OUTPUT_SIZE_MAX;
    if (is_full)
        kill_because(outlet->errand, "printed more than 64 MB");
    if (size == 0 || is_full)
        event_del(outlet->readable);
    else if (size > 0)
        g_string_append_len(outlet->text, bytes, size);
    return size > 0 && !is_full;
}

static void readable_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *outlet)
{
    read_some(outlet);
}

/* Returns the end to write to, or -1 with errno set. */
static int open_outlet(Outlet *outlet, struct event_base *loop)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    evutil_make_socket_nonblocking(ends[0]);
    outlet->readable = event_new(loop, ends[0], EV_READ | EV_PERSIST, readable_cb, outlet);
    event_add(outlet->readable, NULL);
    return ends[1];
}

static void close_outlet(Outlet *outlet)
{
    if (outlet->readable) {
        int fd = event_get_fd(outlet->readable);
        event_free(outlet->readable);
        close(fd);
    }
    g_string_free(outlet->text, TRUE);
}

static void errand_free(Errand *errand)
{
    close_outlet(&errand->out);
    close_outlet(&errand->err);
    event_free(errand->timer);
    event_free(errand->child_ended);
    g_free(errand->program);
    g_free(errand->why_killed);
    g_free(errand);
}

static char *describe_trouble(const Errand *errand, const ErrandResult *result)
{
    if (errand->why_killed)
        return g_strdup(errand->why_killed);
    if (result->end == ERRAND_UNSTARTED)
        return g_strdup_printf("cannot run %s: %s", errand->program, g_strerror(result->status));
    if (result->end == ERRAND_KILLED)
        return g_strdup_printf("%s died of signal %d", errand->program, result->status);
    if (result->status == 0)
        return NULL;
    g_autofree char *said = g_strndup(result->err, TROUBLE_SIZE_MAX);
    if (*g_strstrip(g_strdelimit(said, "\r\n\t", ' ')))
        return text_printable(said);
    return g_strdup_printf("%s exited with status %d", errand->program, result->status);
}

/* Does not wait for the pipes to close, since a daemon that it started may hold them for ever. */
static void finish(Errand *errand, ErrandEnd end, int status)
{
    errand->pid = 0;
    while (end != ERRAND_UNSTARTED && (read_some(&errand->out) || read_some(&errand->err)))
        continue;
    ErrandResult result = {errand->why_killed ? ERRAND_KILLED : end,
                           errand->why_killed ? SIGKILL : status, errand->out.text->str,
                           errand->err.text->str, .out_size = errand->out.text->len};
    g_autofree char *trouble = describe_trouble(errand, &result);
    result.trouble = trouble;
    errand->done(errand->data, &result);
    errand_free(errand);
}

static bool finish_if_ended(Errand *errand)
{
    int status = 0;
    if (errand->failure)
        finish(errand, ERRAND_UNSTARTED, errand->failure);
    else if (waitpid(errand->pid, &status, WNOHANG) != errand->pid)
        return false;
    else if (WIFEXITED(status))
        finish(errand, ERRAND_EXITED, WEXITSTATUS(status));
    else
        finish(errand, ERRAND_KILLED, WTERMSIG(status));
    return true;
}

static void child_ended_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *errand)
{
    finish_if_ended(errand);
}

static void overdue_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Errand *errand = data;
    g_autofree char *why = g_strdup_printf("did not answer within %g s", errand->timeout_s);
    if (!finish_if_ended(errand))
        kill_because(errand, why);
}

/* A file in memory, so that a program which does not read it blocks nobody. -1 with errno set. */
static int open_input(const ErrandOrder *order)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    size_t size = order->input_size;
    if (fd < 0 || size == 0 || pwrite(fd, order->input, size, 0) == (ssize_t)size)
        return fd;
    close(fd);
    errno = ENOSPC;
    return -1;
}

static char **environment_with(const char *const *variables)
{
    char **all = g_get_environ();
    for (; variables && *variables; variables++) {
        g_auto(GStrv) parts = g_strsplit(*variables, "=", 2);
        all = parts[1] ? g_environ_setenv(all, parts[0], parts[1], TRUE)
                       : g_environ_unsetenv(all, parts[0]);
    }
    return all;
}

/* Returns an errno value. */
static int spawn(const ErrandOrder *order, const int fds[3], pid_t *pid)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    for (int fd = 0; fd < 3; fd++)
        posix_spawn_file_actions_adddup2(&files, fds[fd], fd);

    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    g_auto(GStrv) variables = environment_with(order->variables);
    int failure =
        posix_spawnp(pid, order->argv[0], &files, &attributes, (char **)order->argv, variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

Errand *errand_start(struct event_base *loop, const ErrandOrder *order, ErrandDone *done,
                     void *data)
{
    Errand *errand = g_new(Errand, 1);
    *errand = (Errand){
        .program = text_printable(order->argv[0]),
        .timeout_s = order->timeout_s,
        .done = done,
        .data = data,
        .out = {errand, NULL, g_string_new(NULL)},
        .err = {errand, NULL, g_string_new(NULL)},
        .timer = evtimer_new(loop, overdue_cb, errand),
        .child_ended = evsignal_new(loop, SIGCHLD, child_ended_cb, errand),
    };
    event_add(errand->child_ended, NULL);

    int fds[3] = {open_input(order), -1, -1};
    fds[1] = fds[0] < 0 ? -1 : open_outlet(&errand->out, loop);
    fds[2] = fds[1] < 0 ? -1 : open_outlet(&errand->err, loop);
    errand->failure = fds[2] < 0 ? errno : spawn(order, fds, &errand->pid);
    for (int i = 0; i < 3 && fds[i] >= 0; i++)
        close(fds[i]);
    timer_set(errand->timer, errand->failure ? 0 : clock_steady_s() + order->timeout_s);
    return errand;
}

void errand_cancel(Errand *errand)
{
    if (!errand)
        return;
    if (errand->pid && kill(-errand->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(errand->pid, NULL, 0));
    errand_free(errand);
}
