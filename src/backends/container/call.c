#include "backends/container/runtime.h"

#include "base/errand.h"

#include <signal.h>

static const double ANSWER_S = 60;
static const struct timeval HURRIED = {.tv_sec = 10};

typedef struct {
    struct event_base *loop;
    Errand *errand;
    char *out, *trouble;
} Waiting;

static void done_cb(void *data, const ErrandResult *result)
{
    Waiting *waiting = data;
    waiting->errand = NULL;
    waiting->trouble = g_strdup(result->trouble);
    waiting->out = result->trouble ? NULL : g_strdup(result->out);
    event_base_loopbreak(waiting->loop);
}

static void hurry_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *loop)
{
    event_base_loopexit(loop, &HURRIED);
}

/* A keeper has SIGCHLD blocked, and reads it from a descriptor. */
static void await(Waiting *waiting)
{
    sigset_t children, before;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    pthread_sigmask(SIG_UNBLOCK, &children, &before);
    event_base_dispatch(waiting->loop);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errand_cancel(waiting->errand);
    if (sigismember(&before, SIGCHLD))
        raise(SIGCHLD); /* in place of any that was meant for it */
}

char *runtime_call(const char *program, RuntimeCall call, GError **error)
{
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    g_ptr_array_add(argv, (char *)program);
    do
        g_ptr_array_add(argv, (char *)*call.words);
    while (*call.words++);

    Waiting waiting = {.loop = event_base_new()};
    ErrandOrder order = {(const char **)argv->pdata, call.variables,
                         .timeout_s = ANSWER_S + call.extra_s};
    waiting.errand = errand_start(waiting.loop, &order, done_cb, &waiting);
    if (call.hurry_fd)
        event_base_once(waiting.loop, call.hurry_fd, EV_READ, hurry_cb, waiting.loop, NULL);
    await(&waiting);
    event_base_free(waiting.loop);
    if (!waiting.out)
        error_set(error, ERROR_FAILED, "%s", waiting.trouble ? waiting.trouble : "no answer came");
    g_free(waiting.trouble);
    return waiting.out;
}

char **runtime_list(const char *program, const char *uid, int hurry_fd, GError **error)
{
    g_autofree char *filter = g_strconcat("--filter=label=" RUNTIME_LABEL "=", uid, NULL);
    RuntimeCall call = {WORDS("ps", "--all", filter, "--format={{.Names}}"), .hurry_fd = hurry_fd};
    g_autofree char *names = runtime_call(program, call, error);
    return names ? g_strsplit(g_strstrip(names), "\n", -1) : NULL;
}
