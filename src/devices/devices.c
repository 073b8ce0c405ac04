/* Two threads watch, one the GPUs and one the memory: measuring large trials takes longer than a
 * claim should wait, and NVML can hang. Each posts what it saw, and a survey gathers the posts. */
#include "devices/devices.h"

#include "base/clock.h"
#include "devices/cpus.h"
#include "devices/gpus.h"
#include "devices/memory.h"
#include "devices/selection.h"

#include <math.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define CLOSE_WAIT_S 0.25 /* for a thread, which is then left to end by itself */

typedef struct {
    double interval_s; /* at least */
    double core_share; /* at most */
} Pace;
static const Pace EAGER = {0.05, 0.1}, LAZY = {1.5, 0.002};

typedef struct {
    enum { REQUEST_CLAIM, REQUEST_RECHECK, REQUEST_RELEASE, REQUEST_HAND_OVER } kind;
    guint trial;
    GpuSet gpus;
    guint heir;
} Request;

typedef struct {
    GThread *thread;
    GCond wake;
    bool is_running;
} Watcher;

/* Counted, since a thread that hangs outlives devices_free. */
struct Devices {
    Roster *roster;
    Gpus *gpus; /* or NULL */
    char *remark;
    bool has_plain_numbers;
    int news_fd;

    /* The caller's. */
    Machine machine;
    Survey survey;
    GHashTable *claimants; /* trials whose end the GPUs' thread must hear of */

    GMutex mutex; /* guards the rest */
    Watcher gpu_watcher, memory_watcher;
    GCond thread_ended;
    bool is_closing, is_eager, has_news;
    GArray *requests;
    Machine posted;
    GArray *answers, *gpu_usages;
    GArray *memory_usages; /* or NULL, if there are no new ones */
};

static void clear_answer(void *answer)
{
    g_array_unref(((Answer *)answer)->locks);
}

static GArray *new_answers(void)
{
    GArray *answers = g_array_new(FALSE, FALSE, sizeof(Answer));
    g_array_set_clear_func(answers, clear_answer);
    return answers;
}

static void open_gpus(Devices *devices)
{
    const char *visible = g_getenv("CUDA_VISIBLE_DEVICES");
    Machine *machine = &devices->machine;
    Driver *driver = selection_hides_all(visible) ? NULL : driver_open(machine, &devices->remark);
    if (!driver)
        return;
    selection_hide(machine, visible);
    devices->has_plain_numbers = driver_has_plain_numbers(driver);
    devices->gpus = gpus_new(driver, machine, devices->roster);
    gpus_report(devices->gpus, machine, devices->gpu_usages);
}

Devices *devices_open(bool with_gpus)
{
    Devices *devices = g_atomic_rc_box_new0(Devices);
    devices->roster = roster_new();
    devices->news_fd = -1;
    devices->claimants = g_hash_table_new(NULL, NULL);
    g_mutex_init(&devices->mutex);
    g_cond_init(&devices->gpu_watcher.wake);
    g_cond_init(&devices->memory_watcher.wake);
    g_cond_init(&devices->thread_ended);
    devices->requests = g_array_new(FALSE, FALSE, sizeof(Request));
    devices->answers = new_answers();
    devices->gpu_usages = g_array_new(FALSE, FALSE, sizeof(Usage));

    Memory memory = memory_of_machine();
    devices->machine.cpus = cpus_available();
    devices->machine.memory_total = memory.total;
    devices->machine.memory_free = memory.free;
    if (with_gpus)
        open_gpus(devices);
    devices->posted = devices->machine;
    return devices;
}

static void clear_devices(void *data)
{
    Devices *devices = data;
    gpus_free(devices->gpus);
    roster_free(devices->roster);
    g_free(devices->remark);
    if (devices->news_fd >= 0)
        close(devices->news_fd);
    g_hash_table_unref(devices->claimants);
    g_mutex_clear(&devices->mutex);
    g_cond_clear(&devices->gpu_watcher.wake);
    g_cond_clear(&devices->memory_watcher.wake);
    g_cond_clear(&devices->thread_ended);
    g_array_unref(devices->requests);
    g_array_unref(devices->answers);
    g_array_unref(devices->gpu_usages);
    g_clear_pointer(&devices->memory_usages, g_array_unref);
}

/* False once it is time. */
static bool wait_until(Devices *devices, GCond *cond, double deadline_s)
{
    return g_cond_wait_until(cond, &devices->mutex, (gint64)ceil(deadline_s * G_USEC_PER_SEC));
}

static void stop_watcher(Devices *devices, Watcher *watcher)
{
    if (!watcher->thread)
        return;
    double deadline_s = clock_steady_s() + CLOSE_WAIT_S;
    g_mutex_lock(&devices->mutex);
    devices->is_closing = true;
    g_cond_signal(&watcher->wake);
    while (watcher->is_running && wait_until(devices, &devices->thread_ended, deadline_s))
        continue;
    bool is_stuck = watcher->is_running;
    g_mutex_unlock(&devices->mutex);
    if (is_stuck)
        g_thread_unref(watcher->thread);
    else
        g_thread_join(watcher->thread);
}

void devices_free(Devices *devices)
{
    if (!devices)
        return;
    stop_watcher(devices, &devices->memory_watcher);
    stop_watcher(devices, &devices->gpu_watcher);
    devices_end_survey(devices);
    g_atomic_rc_box_release_full(devices, clear_devices);
}

const Machine *devices_machine(const Devices *devices)
{
    return &devices->machine;
}

const char *devices_remark(const Devices *devices)
{
    return devices->remark;
}

char *devices_visible_value(const Devices *devices, GpuSet set, bool is_for_container)
{
    const Machine *machine = &devices->machine;
    bool is_by_number = devices->has_plain_numbers && !is_for_container;
    for (guint i = 0; i < machine->n_gpus; i++) /* CUDA may no longer count a lost one */
        is_by_number &= machine->gpus[i].condition != GPU_LOST;

    GString *value = g_string_new(NULL);
    for (guint i = 0; i < machine->n_gpus; i++)
        if (set & GPU_BIT(i))
            g_string_append_printf(value, "%s%s", value->len ? "," : "",
                                   is_by_number ? machine->gpus[i].id : machine->gpus[i].uuid);
    return g_string_free(value, FALSE);
}

/* The threads. Each holds the mutex, except while it works or waits. */

static void announce(Devices *devices)
{
    if (!devices->has_news)
        eventfd_write(devices->news_fd, 1);
    devices->has_news = true;
}

static void *end_watcher(Devices *devices, Watcher *watcher)
{
    watcher->is_running = false;
    g_cond_signal(&devices->thread_ended);
    g_mutex_unlock(&devices->mutex);
    g_atomic_rc_box_release_full(devices, clear_devices);
    return NULL;
}

static void serve(Gpus *gpus, const Request *request, GArray *answers)
{
    if (request->kind == REQUEST_RELEASE) {
        gpus_release(gpus, request->trial);
        return;
    }
    if (request->kind == REQUEST_HAND_OVER) {
        gpus_hand_over(gpus, request->trial, request->heir);
        return;
    }
    Answer answer = {
        .trial = request->trial, .gpus = request->gpus, .is_claim = request->kind == REQUEST_CLAIM};
    if (answer.is_claim)
        answer.locks = gpus_claim(gpus, request->trial, request->gpus);
    else
        gpus_recheck(gpus, request->trial);
    answer.is_granted = answer.locks != NULL;
    if (!answer.locks)
        answer.locks = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_append_val(answers, answer);
}

static void *watch_gpus(void *data)
{
    Devices *devices = data;
    double due_s = 0;
    g_mutex_lock(&devices->mutex);
    while (!devices->is_closing) {
        if (!devices->requests->len && wait_until(devices, &devices->gpu_watcher.wake, due_s))
            continue;
        gsize n_requests;
        g_autofree Request *requests = g_array_steal(devices->requests, &n_requests);
        g_mutex_unlock(&devices->mutex);

        g_autoptr(GArray) answers = g_array_new(FALSE, FALSE, sizeof(Answer));
        for (gsize i = 0; i < n_requests; i++)
            serve(devices->gpus, &requests[i], answers);
        due_s = gpus_tend(devices->gpus);

        g_mutex_lock(&devices->mutex);
        g_array_append_vals(devices->answers, answers->data, answers->len);
        gpus_report(devices->gpus, &devices->posted, devices->gpu_usages);
        announce(devices);
    }
    return end_watcher(devices, &devices->gpu_watcher);
}

static void *watch_memory(void *data)
{
    Devices *devices = data;
    double measured_s = clock_steady_s(), cost_s = 0;
    g_mutex_lock(&devices->mutex);
    while (!devices->is_closing) {
        const Pace *pace = devices->is_eager ? &EAGER : &LAZY;
        double due_s = measured_s + fmax(pace->interval_s, cost_s / pace->core_share);
        if (clock_steady_s() < due_s) {
            wait_until(devices, &devices->memory_watcher.wake, due_s);
            continue;
        }
        g_mutex_unlock(&devices->mutex);

        /* The machine comes last, so what a trial takes meanwhile is not thought to be free. */
        double began_cpu_s = clock_thread_s();
        g_autoptr(GHashTable) roots = roster_roots(devices->roster);
        GArray *usages = memory_of_trials(roots);
        Memory memory = memory_of_machine();
        cost_s = clock_thread_s() - began_cpu_s;
        measured_s = clock_steady_s();

        g_mutex_lock(&devices->mutex);
        g_clear_pointer(&devices->memory_usages, g_array_unref);
        devices->memory_usages = usages;
        devices->posted.memory_total = memory.total;
        devices->posted.memory_free = memory.free;
        announce(devices);
    }
    return end_watcher(devices, &devices->memory_watcher);
}

static bool start_watcher(Devices *devices, Watcher *watcher, const char *name, GThreadFunc watch,
                          GError **error)
{
    g_autoptr(GError) cause = NULL;
    watcher->is_running = true;
    watcher->thread = g_thread_try_new(name, watch, g_atomic_rc_box_acquire(devices), &cause);
    if (watcher->thread)
        return true;
    g_atomic_rc_box_release(devices);
    return fail(error, ERROR_FAILED, "cannot watch the machine: %s", cause->message);
}

bool devices_watch(Devices *devices, GError **error)
{
    devices->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (devices->news_fd < 0)
        return fail_errno(error, "cannot watch the machine");
    return start_watcher(devices, &devices->memory_watcher, "memory", watch_memory, error) &&
           (!devices->gpus ||
            start_watcher(devices, &devices->gpu_watcher, "gpus", watch_gpus, error));
}

/* The caller's side. */

static void send_request(Devices *devices, Request request)
{
    g_assert(devices->gpus);
    g_mutex_lock(&devices->mutex);
    g_array_append_val(devices->requests, request);
    g_mutex_unlock(&devices->mutex);
    g_cond_signal(&devices->gpu_watcher.wake);
}

void devices_claim(Devices *devices, guint trial, GpuSet gpus)
{
    g_hash_table_add(devices->claimants, GUINT_TO_POINTER(trial));
    send_request(devices, (Request){REQUEST_CLAIM, trial, .gpus = gpus});
}

void devices_recheck(Devices *devices, guint trial)
{
    send_request(devices, (Request){.kind = REQUEST_RECHECK, .trial = trial});
}

void devices_on_started(Devices *devices, guint trial, pid_t root)
{
    roster_add(devices->roster, trial, root);
}

void devices_on_ended(Devices *devices, guint trial)
{
    roster_remove(devices->roster, trial);
    if (g_hash_table_remove(devices->claimants, GUINT_TO_POINTER(trial)))
        send_request(devices, (Request){.kind = REQUEST_RELEASE, .trial = trial});
}

void devices_hand_over(Devices *devices, guint from, guint to)
{
    roster_hand_over(devices->roster, from, to);
    if (!g_hash_table_remove(devices->claimants, GUINT_TO_POINTER(from)))
        return;
    g_hash_table_add(devices->claimants, GUINT_TO_POINTER(to));
    send_request(devices, (Request){REQUEST_HAND_OVER, from, .heir = to});
}

void devices_set_eager(Devices *devices, bool is_eager)
{
    if (is_eager == devices->is_eager) /* only the caller writes it */
        return;
    g_mutex_lock(&devices->mutex);
    devices->is_eager = is_eager;
    g_mutex_unlock(&devices->mutex);
    if (is_eager)
        g_cond_signal(&devices->memory_watcher.wake);
}

int devices_fd(const Devices *devices)
{
    return devices->news_fd;
}

/* One Usage for each running trial of which anything is known. */
static GArray *merge_usages(Devices *devices)
{
    GArray *merged = g_array_new(FALSE, FALSE, sizeof(Usage));
    g_autoptr(GHashTable) lengths = g_hash_table_new(NULL, NULL); /* with each trial's as last */
    const GArray *posts[] = {devices->memory_usages, devices->gpu_usages};
    for (size_t p = 0; p < G_N_ELEMENTS(posts); p++) {
        for (guint i = 0; posts[p] && i < posts[p]->len; i++) {
            const Usage *usage = &g_array_index(posts[p], Usage, i);
            void *key = GUINT_TO_POINTER(usage->trial);
            guint length = GPOINTER_TO_UINT(g_hash_table_lookup(lengths, key));
            if (length) {
                Usage *known = &g_array_index(merged, Usage, length - 1);
                known->gpu_memory = MAX(known->gpu_memory, usage->gpu_memory);
            } else if (roster_has(devices->roster, usage->trial)) {
                g_array_append_vals(merged, usage, 1);
                g_hash_table_insert(lengths, key, GUINT_TO_POINTER(merged->len));
            }
        }
    }
    return merged;
}

const Survey *devices_take_survey(Devices *devices)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&devices->mutex);
    if (!devices->has_news)
        return NULL;
    eventfd_t count;
    eventfd_read(devices->news_fd, &count);
    devices->has_news = false;

    devices_end_survey(devices);
    devices->machine = devices->posted;
    devices->survey = (Survey){.machine = &devices->machine,
                               .has_memory = devices->memory_usages != NULL,
                               .usages = merge_usages(devices),
                               .answers = devices->answers};
    devices->answers = new_answers();
    g_clear_pointer(&devices->memory_usages, g_array_unref);
    return &devices->survey;
}

void devices_end_survey(Devices *devices)
{
    g_clear_pointer(&devices->survey.usages, g_array_unref);
    g_clear_pointer(&devices->survey.answers, g_array_unref);
}

double devices_stuck_s(const Devices *devices)
{
    return devices->gpus ? gpus_stuck_s(devices->gpus) : 0;
}
