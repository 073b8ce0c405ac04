#include "devices/memory.h"

#include "devices/cgroup.h"
#include "devices/machine.h"
#include "devices/procfs.h"
#include "keeper/family.h"

#include <math.h>

/* Shares are costly to measure, so a sum that can be too high by no more than this will do. */
enum { OVERCOUNT_PERCENT_MAX = 5 };

/* The names in each version of the cgroup interface. */
static const struct {
    const char *limit, *usage, *active_cache, *inactive_cache;
} limits[] = {
    {"memory.max", "memory.current", "active_file", "inactive_file"},
    {"memory.high", "memory.current", "active_file", "inactive_file"},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file", "total_inactive_file"},
};

static gint64 sum_fields(const char *table, const char *first, const char *second)
{
    gint64 a = procfs_field(table, first), b = procfs_field(table, second);
    return MAX(a, 0) + MAX(b, 0);
}

Memory memory_within_group(Memory memory, const char *folder)
{
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        double limit = cgroup_number(folder, limits[i].limit, 0);
        if (!(limit < 0x1p62)) /* the old interface spells "max" as nearly 2^63 */
            continue;
        g_autofree char *table = procfs_read("%s/memory.stat", folder);
        gint64 cache = sum_fields(table, limits[i].active_cache, limits[i].inactive_cache);
        double used = fmax(cgroup_number(folder, limits[i].usage, 0) - (double)cache, 0);
        memory.total = MIN(memory.total, (gint64)limit);
        memory.free = MIN(memory.free, (gint64)fmax(limit - used, 0));
    }
    return memory;
}

Memory memory_of_machine(void)
{
    g_autofree char *table = procfs_read("/proc/meminfo");
    Memory memory = {procfs_field(table, "MemTotal:"), procfs_field(table, "MemAvailable:")};
    g_auto(GStrv) folders = cgroup_folders("memory");
    for (char **folder = folders; *folder; folder++)
        memory = memory_within_group(memory, *folder);
    return memory;
}

static gint64 resident_bytes(pid_t pid)
{
    g_autofree char *table = procfs_read("/proc/%d/status", pid);
    return sum_fields(table, "RssAnon:", "RssShmem:");
}

/* Each page is divided among the processes that map it. */
static gint64 share_bytes(pid_t pid)
{
    g_autofree char *table = procfs_read("/proc/%d/smaps_rollup", pid);
    bool is_told = procfs_field(table, "Pss_Anon:") >= 0; /* not before Linux 5.3 */
    return is_told ? sum_fields(table, "Pss_Anon:", "Pss_Shmem:") : resident_bytes(pid);
}

static gint64 family_bytes(const GArray *pids)
{
    gint64 sum = 0, largest = 0;
    for (guint i = 0; i < pids->len; i++) {
        gint64 bytes = resident_bytes(g_array_index(pids, pid_t, i));
        sum += bytes;
        largest = MAX(largest, bytes);
    }
    if (sum - largest <= sum * OVERCOUNT_PERCENT_MAX / 100)
        return sum;
    gint64 shares = 0;
    for (guint i = 0; i < pids->len; i++)
        shares += share_bytes(g_array_index(pids, pid_t, i));
    return shares;
}

GArray *memory_of_trials(GHashTable *roots)
{
    GArray *usages = g_array_new(FALSE, FALSE, sizeof(Usage));
    if (!g_hash_table_size(roots))
        return usages;

    /* From the pid of each root, and of each process below it, to the pids below that root. */
    g_autoptr(GHashTable) families =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    GHashTableIter iter;
    void *root, *trial;
    for (g_hash_table_iter_init(&iter, roots); g_hash_table_iter_next(&iter, &root, NULL);)
        g_hash_table_insert(families, root, g_array_new(FALSE, FALSE, sizeof(pid_t)));

    g_autoptr(GArray) relatives = family_below(0);
    for (guint i = 0; i < relatives->len; i++) {
        const Process *relative = &g_array_index(relatives, Process, i);
        GArray *pids = g_hash_table_lookup(families, GINT_TO_POINTER(relative->parent));
        if (!pids)
            continue;
        g_array_append_val(pids, relative->pid);
        g_hash_table_insert(families, GINT_TO_POINTER(relative->pid), g_array_ref(pids));
    }

    for (g_hash_table_iter_init(&iter, roots); g_hash_table_iter_next(&iter, &root, &trial);) {
        Usage usage = {.trial = GPOINTER_TO_UINT(trial),
                       .memory = family_bytes(g_hash_table_lookup(families, root))};
        g_array_append_val(usages, usage);
    }
    return usages;
}
