#include "web/crew.h"

#include <sys/eventfd.h>

enum { BACKLOG_MAX = 256 };

struct Crew {
    GThreadPool *lanes[LANE_COUNT];
    GAsyncQueue *finished;
    int event_fd;
    struct event *readable;
};

typedef struct {
    Task *work, *done;
    void *data;
} Job;

static void work_cb(void *queued, void *data)
{
    const Crew *crew = data;
    Job *job = queued;
    job->work(job->data);
    g_async_queue_push(crew->finished, job);
    eventfd_write(crew->event_fd, 1);
}

static void finished_cb(evutil_socket_t fd, short what G_GNUC_UNUSED, void *data)
{
    const Crew *crew = data;
    eventfd_read(fd, &(eventfd_t){0});
    for (Job *job; (job = g_async_queue_try_pop(crew->finished)); g_free(job))
        job->done(job->data);
}

Crew *crew_new(struct event_base *loop, GError **error)
{
    static const int n_threads[LANE_COUNT] = {
        [LANE_STORE] = 4, [LANE_TUNER] = 16, [LANE_MODELS] = 1, [LANE_AWAY] = 1};
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        error_set_errno(error, "cannot open a descriptor");
        return NULL;
    }
    Crew *crew = g_new(Crew, 1);
    *crew = (Crew){.finished = g_async_queue_new(), .event_fd = fd};
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        crew->lanes[lane] = g_thread_pool_new(work_cb, crew, n_threads[lane], FALSE, NULL);
    crew->readable = event_new(loop, fd, EV_READ | EV_PERSIST, finished_cb, crew);
    event_add(crew->readable, NULL);
    return crew;
}

void crew_push(Crew *crew, Lane lane, Task *work, Task *done, void *data)
{
    Job job = {work, done, data};
    g_thread_pool_push(crew->lanes[lane], g_memdup2(&job, sizeof job), NULL);
}

bool crew_is_swamped(const Crew *crew, Lane lane)
{
    return g_thread_pool_unprocessed(crew->lanes[lane]) >= BACKLOG_MAX;
}
