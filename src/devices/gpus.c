#include "devices/gpus.h"

#include "base/clock.h"
#include "devices/judge.h"
#include "devices/lock.h"
#include "devices/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <unistd.h>

#define LOOK_EVERY_S 0.5
#define LOOK_AGAIN_S 0.05 /* at first, at a GPU that may be taken only for a moment */
#define BUSY_LAG_S 1.5    /* utilisation is a mean over as much as the last second */
/* An idle lock is kept this long for the next trial. It could not be taken anew while the copy
 * that went to the last one is open. */
#define LINGER_S 0.2

typedef struct {
    Gpu gpu, at_claim;
    GArray *tenants; /* as last seen */
    guint n_trials;
    int lock;          /* or -1 */
    double released_s; /* by its last trial */
    double due_s, interval_s;
} Watched;

struct Gpus {
    Driver *driver;
    Roster *roster;
    GHashTable *claims; /* from trial to GpuSet * */
    bool is_in_container, has_traced;
    _Atomic double looking_since_s; /* or 0 */
    guint count;
    Watched all[GPUS_MAX];
};

static const Tenant *find_trial_tenant(const GArray *tenants, pid_t pid)
{
    for (guint i = 0; i < tenants->len; i++) {
        const Tenant *tenant = &g_array_index(tenants, Tenant, i);
        if (tenant->pid == pid && (tenant->role == ROLE_TRIAL || tenant->role == ROLE_LEFTOVER))
            return tenant;
    }
    return NULL;
}

static void identify(Gpus *gpus, const GArray *last_tenants, Tenant *tenant)
{
    /* A dying process leaves /proc before it leaves the GPU, so it must be remembered. */
    const Tenant *known = find_trial_tenant(last_tenants, tenant->pid);
    if (known && roster_has(gpus->roster, known->trial)) {
        tenant->trial = known->trial;
        tenant->role = known->role;
    } else if (roster_trace(gpus->roster, tenant->pid, &tenant->trial)) {
        tenant->role = ROLE_TRIAL;
        gpus->has_traced = true;
    } else if (known) {
        tenant->trial = known->trial;
        tenant->role = ROLE_LEFTOVER;
    } else {
        g_autofree char *status = procfs_read("/proc/%d/status", tenant->pid);
        gint64 uid = procfs_field(status, "Uid:");
        if (uid == getuid() && g_str_has_prefix(status, "Name:\tnvidia-cuda-mps"))
            tenant->role = ROLE_MPS_SERVER;
        if (uid >= 0)
            tenant->user = procfs_user_name((uid_t)uid);
    }
}

static void look_again_soon(Watched *watched)
{
    watched->interval_s = LOOK_AGAIN_S;
    watched->due_s = clock_steady_s() + LOOK_AGAIN_S;
}

/* `lock_trouble` is why its lock has just been refused, or NULL. */
static void look(Gpus *gpus, guint index, const char *lock_trouble)
{
    Watched *watched = &gpus->all[index];
    gpus->looking_since_s = clock_steady_s();
    Sighting sighting = driver_look(gpus->driver, index);
    gpus->looking_since_s = 0;
    for (guint i = 0; i < sighting.tenants->len; i++)
        identify(gpus, watched->tenants, &g_array_index(sighting.tenants, Tenant, i));
    g_array_unref(watched->tenants);
    watched->tenants = sighting.tenants;

    g_autofree char *holder = watched->lock < 0 ? lock_holder(watched->gpu.uuid) : NULL;
    if (watched->lock >= 0)
        lock_drop_probes(watched->lock);
    double now_s = clock_steady_s();
    Situation situation = {
        .at_claim = watched->n_trials ? &watched->at_claim : NULL,
        .was_just_ours = now_s < watched->released_s + BUSY_LAG_S,
        .is_in_container = gpus->is_in_container,
        .has_traced = gpus->has_traced,
        .holder = holder ? holder : lock_trouble,
    };
    bool was_free = watched->gpu.condition == GPU_FREE;
    judge_gpu(&sighting, &situation, &watched->gpu);

    /* On a common beat, so that one wake-up serves all the GPUs. */
    watched->interval_s = fmin(2 * watched->interval_s, LOOK_EVERY_S);
    watched->due_s = (floor(now_s / watched->interval_s) + 1) * watched->interval_s;
    if (was_free && watched->gpu.condition == GPU_TAKEN)
        look_again_soon(watched);
}

Gpus *gpus_new(Driver *driver, const Machine *machine, Roster *roster)
{
    Gpus *gpus = g_new0(Gpus, 1);
    gpus->driver = driver;
    gpus->roster = roster;
    gpus->claims = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    gpus->is_in_container = procfs_is_in_container();
    gpus->count = machine->n_gpus;
    for (guint i = 0; i < gpus->count; i++) {
        gpus->all[i] = (Watched){.gpu = machine->gpus[i],
                                 .tenants = g_array_new(FALSE, FALSE, sizeof(Tenant)),
                                 .lock = -1,
                                 .released_s = -INFINITY,
                                 .interval_s = LOOK_EVERY_S};
        look(gpus, i, NULL);
    }
    return gpus;
}

static void unlock(Watched *watched)
{
    if (watched->lock >= 0)
        close(watched->lock);
    watched->lock = -1;
}

void gpus_free(Gpus *gpus)
{
    if (!gpus)
        return;
    for (guint i = 0; i < gpus->count; i++) {
        unlock(&gpus->all[i]);
        g_array_unref(gpus->all[i].tenants);
    }
    g_hash_table_unref(gpus->claims);
    driver_free(gpus->driver);
    g_free(gpus);
}

/* Adds a copy of the GPU's lock to `locks`, if it can be had. Returns whether the GPU is free. */
static bool lock_and_look(Gpus *gpus, guint index, GArray *locks)
{
    Watched *watched = &gpus->all[index];
    if (watched->lock < 0)
        watched->lock = lock_take(watched->gpu.uuid);
    int copy = watched->lock < 0 ? -1 : fcntl(watched->lock, F_DUPFD_CLOEXEC, 0);
    g_autofree char *trouble = NULL;
    if (copy >= 0)
        g_array_append_val(locks, copy);
    else if (errno == EADDRINUSE)
        trouble = g_strdup("another besom");
    else
        trouble = g_strdup_printf("an unknown user (it cannot be locked: %s)", g_strerror(errno));
    look(gpus, index, trouble);
    if (watched->gpu.condition != GPU_FREE)
        look_again_soon(watched);
    return !trouble && watched->gpu.condition == GPU_FREE;
}

static void close_copy(void *fd)
{
    close(*(int *)fd);
}

/* Every besom locks in the same order and lets go at a refusal, so of two rivals one succeeds. */
GArray *gpus_claim(Gpus *gpus, guint trial, GpuSet set)
{
    gpus_release(gpus, trial);
    g_autoptr(GArray) locks = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(locks, close_copy);
    for (guint i = 0; i < gpus->count; i++)
        if (set & GPU_BIT(i) && !lock_and_look(gpus, i, locks))
            return NULL; /* gpus_tend lets go */

    for (guint i = 0; i < gpus->count; i++)
        if (set & GPU_BIT(i) && gpus->all[i].n_trials++ == 0)
            gpus->all[i].at_claim = gpus->all[i].gpu;
    g_hash_table_insert(gpus->claims, GUINT_TO_POINTER(trial), g_memdup2(&set, sizeof set));
    return g_steal_pointer(&locks);
}

static GpuSet claimed_by(const Gpus *gpus, guint trial)
{
    const GpuSet *set = g_hash_table_lookup(gpus->claims, GUINT_TO_POINTER(trial));
    return set ? *set : 0;
}

void gpus_recheck(Gpus *gpus, guint trial)
{
    GpuSet set = claimed_by(gpus, trial);
    for (guint i = 0; i < gpus->count; i++)
        if (set & GPU_BIT(i))
            look(gpus, i, NULL);
}

void gpus_hand_over(Gpus *gpus, guint from, guint to)
{
    gpus_release(gpus, to);
    void *set;
    if (g_hash_table_steal_extended(gpus->claims, GUINT_TO_POINTER(from), NULL, &set))
        g_hash_table_insert(gpus->claims, GUINT_TO_POINTER(to), set);
}

void gpus_release(Gpus *gpus, guint trial)
{
    GpuSet set = claimed_by(gpus, trial);
    g_hash_table_remove(gpus->claims, GUINT_TO_POINTER(trial));
    for (guint i = 0; i < gpus->count; i++) {
        Watched *watched = &gpus->all[i];
        if (set & GPU_BIT(i)) {
            watched->n_trials--;
            watched->due_s = watched->released_s = clock_steady_s();
        }
    }
}

double gpus_tend(Gpus *gpus)
{
    double now_s = clock_steady_s(), next_s = now_s + LOOK_EVERY_S;
    for (guint i = 0; i < gpus->count; i++) {
        Watched *watched = &gpus->all[i];
        if (watched->gpu.is_hidden)
            continue;
        if (watched->due_s <= now_s)
            look(gpus, i, NULL);
        next_s = fmin(next_s, watched->due_s);

        if (watched->n_trials)
            continue;
        if (watched->released_s + LINGER_S <= now_s)
            unlock(watched);
        else
            next_s = fmin(next_s, watched->released_s + LINGER_S);
    }
    return next_s;
}

/* Adds to the trial's entry among those from `first` on. */
static void add_usage(GArray *usages, guint first, guint trial, gint64 bytes)
{
    guint at = first;
    while (at < usages->len && g_array_index(usages, Usage, at).trial != trial)
        at++;
    if (at == usages->len)
        g_array_append_vals(usages, &(Usage){.trial = trial, .memory = -1}, 1);
    g_array_index(usages, Usage, at).gpu_memory += MAX(bytes, 0);
}

static guint some_trial_on(const Gpus *gpus, guint index)
{
    GHashTableIter iter;
    void *trial = NULL, *set;
    g_hash_table_iter_init(&iter, gpus->claims);
    while (g_hash_table_iter_next(&iter, &trial, &set) && !(*(GpuSet *)set & GPU_BIT(index)))
        continue;
    return GPOINTER_TO_UINT(trial);
}

void gpus_report(const Gpus *gpus, Machine *machine, GArray *usages)
{
    g_array_set_size(usages, 0);
    for (guint i = 0; i < gpus->count; i++) {
        const Watched *watched = &gpus->all[i];
        Gpu *gpu = &machine->gpus[i];
        *gpu = watched->gpu;
        guint first = usages->len;
        for (guint t = 0; t < watched->tenants->len; t++) {
            const Tenant *tenant = &g_array_index(watched->tenants, Tenant, t);
            if (tenant->role == ROLE_TRIAL)
                add_usage(usages, first, tenant->trial, tenant->bytes);
        }
        if (watched->n_trials == 1 && gpu->memory_untraced) {
            add_usage(usages, first, some_trial_on(gpus, i), gpu->memory_untraced);
            gpu->memory_untraced = 0;
        }
    }
}

double gpus_stuck_s(const Gpus *gpus)
{
    double since_s = gpus->looking_since_s;
    return since_s > 0 ? clock_steady_s() - since_s : 0;
}
