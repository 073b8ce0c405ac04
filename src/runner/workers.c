#include "runner/workers.h"

#include "base/clock.h"

/* Long enough for a searcher to think. On a GPU, someone else may be waiting. */
static const double IDLE_S_MAX = 60, IDLE_ON_GPU_S_MAX = 2;
static const struct timeval REVIEW_INTERVAL = {.tv_usec = 250000};

typedef struct {
    guint id;
    guint trial; /* 0 when it is idle or leaving */
    GpuSet gpus;
    guint threads;
    bool is_leaving;
    double idle_since_s;
} Worker;

struct Workers {
    const Capacity *capacity;
    Backend *backend;
    GArray *all; /* Worker */
    guint n_started;
    struct event *review;
};

static Worker *at(const Workers *workers, guint index)
{
    return &g_array_index(workers->all, Worker, index);
}

static bool is_idle(const Worker *worker)
{
    return !worker->trial && !worker->is_leaving;
}

static bool suits(const Worker *worker, const Action *start)
{
    return is_idle(worker) && worker->gpus == start->gpus && worker->threads == start->threads;
}

static void dismiss(const Workers *workers, Worker *worker)
{
    if (!worker->is_leaving)
        workers->backend->dismiss(workers->backend, worker->id);
    worker->is_leaving = true;
}

static bool has_lost_its_gpus(const Workers *workers, const Worker *worker)
{
    const Offer *offer = &workers->capacity->offer;
    return worker->gpus & (offer->drained | ~offer->gpus) ||
           !machine_has_free(offer->machine, worker->gpus);
}

static void review_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Workers *workers = data;
    for (guint i = 0; i < workers->all->len; i++) {
        Worker *worker = at(workers, i);
        double idle_s = clock_steady_s() - worker->idle_since_s;
        if (is_idle(worker) && (idle_s > (worker->gpus ? IDLE_ON_GPU_S_MAX : IDLE_S_MAX) ||
                                has_lost_its_gpus(workers, worker)))
            dismiss(workers, worker);
    }
}

Workers *workers_new(struct event_base *loop, const Capacity *capacity, Backend *backend)
{
    Workers *workers = g_new(Workers, 1);
    *workers = (Workers){.capacity = capacity,
                         .backend = backend,
                         .all = g_array_new(FALSE, FALSE, sizeof(Worker)),
                         .review = event_new(loop, -1, EV_PERSIST, review_cb, workers)};
    event_add(workers->review, &REVIEW_INTERVAL);
    return workers;
}

void workers_free(Workers *workers)
{
    if (!workers)
        return;
    for (guint i = 0; i < workers->all->len; i++)
        if (is_idle(at(workers, i)))
            dismiss(workers, at(workers, i));
    event_free(workers->review);
    g_array_unref(workers->all);
    g_free(workers);
}

bool workers_make_way(Workers *workers, const Action *start)
{
    bool is_clear = true;
    for (guint i = 0; i < workers->all->len; i++) {
        Worker *worker = at(workers, i);
        if (!worker->trial && worker->gpus & start->gpus && !suits(worker, start)) {
            dismiss(workers, worker);
            is_clear = false;
        }
    }
    return is_clear;
}

guint workers_take_idle(Workers *workers, const Action *start)
{
    for (guint i = 0; i < workers->all->len; i++) {
        Worker *worker = at(workers, i);
        if (suits(worker, start)) {
            worker->trial = start->trial;
            devices_hand_over(workers->capacity->devices, worker->id, worker->trial);
            return worker->id;
        }
    }
    return 0;
}

guint workers_add(Workers *workers, const Action *start)
{
    /* It takes the place of an idle one, whose memory the core has counted as free. */
    for (guint i = 0; i < workers->all->len; i++) {
        if (is_idle(at(workers, i)) && !at(workers, i)->gpus) {
            dismiss(workers, at(workers, i));
            break;
        }
    }
    Worker worker = {.id = DEVICES_WORKER_ID_MIN + workers->n_started++,
                     .trial = start->trial,
                     .gpus = start->gpus,
                     .threads = start->threads};
    g_array_append_val(workers->all, worker);
    return worker.id;
}

void workers_on_ended(Workers *workers, guint trial, bool has_worker)
{
    for (guint i = 0; i < workers->all->len; i++) {
        Worker *worker = at(workers, i);
        if (worker->trial != trial)
            continue;
        if (!has_worker) {
            g_array_remove_index_fast(workers->all, i);
            return;
        }
        devices_hand_over(workers->capacity->devices, trial, worker->id);
        worker->trial = 0;
        worker->idle_since_s = clock_steady_s();
        if (has_lost_its_gpus(workers, worker))
            dismiss(workers, worker);
    }
}

void workers_on_left(Workers *workers, guint id)
{
    for (guint i = 0; i < workers->all->len; i++)
        if (at(workers, i)->id == id)
            g_array_remove_index_fast(workers->all, i);
    devices_on_ended(workers->capacity->devices, id);
}
