#include "devices/roster.h"

#include "devices/procfs.h"

enum { ANCESTORS_MAX = 128 };

struct Roster {
    GMutex mutex;
    GHashTable *root_by_trial;
};

Roster *roster_new(void)
{
    Roster *roster = g_new0(Roster, 1);
    g_mutex_init(&roster->mutex);
    roster->root_by_trial = g_hash_table_new(NULL, NULL);
    return roster;
}

void roster_free(Roster *roster)
{
    g_hash_table_unref(roster->root_by_trial);
    g_mutex_clear(&roster->mutex);
    g_free(roster);
}

void roster_add(Roster *roster, guint trial, pid_t root)
{
    g_mutex_lock(&roster->mutex);
    g_hash_table_insert(roster->root_by_trial, GUINT_TO_POINTER(trial), GINT_TO_POINTER(root));
    g_mutex_unlock(&roster->mutex);
}

void roster_remove(Roster *roster, guint trial)
{
    g_mutex_lock(&roster->mutex);
    g_hash_table_remove(roster->root_by_trial, GUINT_TO_POINTER(trial));
    g_mutex_unlock(&roster->mutex);
}

void roster_hand_over(Roster *roster, guint from, guint to)
{
    g_mutex_lock(&roster->mutex);
    void *root;
    if (g_hash_table_steal_extended(roster->root_by_trial, GUINT_TO_POINTER(from), NULL, &root))
        g_hash_table_insert(roster->root_by_trial, GUINT_TO_POINTER(to), root);
    g_mutex_unlock(&roster->mutex);
}

bool roster_has(Roster *roster, guint trial)
{
    g_mutex_lock(&roster->mutex);
    bool has = g_hash_table_contains(roster->root_by_trial, GUINT_TO_POINTER(trial));
    g_mutex_unlock(&roster->mutex);
    return has;
}

static void insert_reversed(void *key, void *value, void *table)
{
    g_hash_table_insert(table, value, key);
}

GHashTable *roster_roots(Roster *roster)
{
    GHashTable *roots = g_hash_table_new(NULL, NULL);
    g_mutex_lock(&roster->mutex);
    g_hash_table_foreach(roster->root_by_trial, insert_reversed, roots);
    g_mutex_unlock(&roster->mutex);
    return roots;
}

bool roster_trace(Roster *roster, pid_t pid, guint *trial)
{
    g_autoptr(GHashTable) roots = roster_roots(roster);
    for (int i = 0; i < ANCESTORS_MAX && pid > 1 && g_hash_table_size(roots); i++) {
        g_autofree char *status = procfs_read("/proc/%d/status", pid);
        pid = (pid_t)procfs_field(status, "PPid:");
        void *found;
        if (g_hash_table_lookup_extended(roots, GINT_TO_POINTER(pid), NULL, &found)) {
            *trial = GPOINTER_TO_UINT(found);
            return true;
        }
    }
    return false;
}
