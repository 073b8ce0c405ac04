#include "runner/sideline.h"

#include <sys/eventfd.h>
#include <unistd.h>

struct Sideline {
    GThreadPool *thread;
    int event_fd;
    struct event *readable;
    void (*woken)(void *data);
    void *data;
};

static void readable_cb(evutil_socket_t fd, short what G_GNUC_UNUSED, void *data)
{
    const Sideline *sideline = data;
    eventfd_t count;
    if (eventfd_read(fd, &count) == 0)
        sideline->woken(sideline->data);
}

Sideline *sideline_new(struct event_base *loop, GFunc work, void (*woken)(void *data), void *data,
                       GError **error)
{
    Sideline *sideline = g_new(Sideline, 1);
    *sideline = (Sideline){
        .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .woken = woken, .data = data};
    sideline->readable =
        event_new(loop, sideline->event_fd, EV_READ | EV_PERSIST, readable_cb, sideline);
    if (sideline->event_fd < 0 || event_add(sideline->readable, NULL) != 0)
        error_set_errno(error, "cannot open a descriptor");
    else
        sideline->thread = g_thread_pool_new(work, data, 1, TRUE, error);
    if (!sideline->thread || g_thread_pool_get_num_threads(sideline->thread) == 0)
        g_clear_pointer(&sideline, sideline_free);
    return sideline;
}

void sideline_free(Sideline *sideline)
{
    if (!sideline)
        return;
    if (sideline->thread)
        g_thread_pool_free(sideline->thread, FALSE, TRUE);
    event_free(sideline->readable);
    close(sideline->event_fd);
    g_free(sideline);
}

void sideline_push(Sideline *sideline, void *item)
{
    g_thread_pool_push(sideline->thread, item, NULL);
}

void sideline_wake(const Sideline *sideline)
{
    eventfd_write(sideline->event_fd, 1);
}
