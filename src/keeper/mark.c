#include "keeper/mark.h"

#include "base/clock.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROUND_US = 20000 };
static const double DYING_S = 20;

char *mark_new(const char *uid)
{
    Process self = {0};
    process_look_up(getpid(), &self);
    return g_strdup_printf("besom-%s-%d.%" G_GUINT64_FORMAT, uid, self.pid, self.born);
}

char *mark_of(pid_t pid)
{
    return process_find_word(pid, "environ", MARK_VARIABLE "=");
}

bool mark_is_orphaned(const char *text, const char *uid)
{
    g_autofree char *prefix = g_strdup_printf("besom-%s-", uid);
    if (!text || !g_str_has_prefix(text, prefix))
        return false;
    char *end;
    Process keeper = {.pid = (pid_t)g_ascii_strtoll(text + strlen(prefix), &end, 10)};
    if (*end != '.')
        return false;
    keeper.born = g_ascii_strtoull(end + 1, NULL, 10);
    return !process_is_alive(&keeper);
}

static bool is_own(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

/* `known` maps the id of each orphan to its Process. */
static bool is_known(GHashTable *known, const Process *process)
{
    const Process *earlier = g_hash_table_lookup(known, GINT_TO_POINTER(process->pid));
    return earlier && earlier->born == process->born;
}

static bool is_orphan(const Process *process, const char *uid, GHashTable *found)
{
    if (process->pid == getpid() || !is_own(process->pid))
        return false;
    if (g_hash_table_contains(found, GINT_TO_POINTER(process->parent)))
        return true;
    g_autofree char *mark = mark_of(process->pid);
    return mark_is_orphaned(mark, uid);
}

/* Sends `signal`, unless it is 0, to the orphans that there are now. Returns one of them, or 0.
 * They are remembered, since one that has shed its mark is known only while its parent lives. */
static pid_t signal_orphans(const char *uid, GHashTable *known, int signal)
{
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) all = family_below(0);
    pid_t some = 0;
    for (guint i = 0; i < all->len; i++) {
        const Process *process = &g_array_index(all, Process, i);
        if (!(is_known(known, process) || is_orphan(process, uid, found)) ||
            !process_is_alive(process))
            continue;
        some = process->pid;
        g_hash_table_add(found, GINT_TO_POINTER(some));
        g_hash_table_insert(known, GINT_TO_POINTER(some), g_memdup2(process, sizeof *process));
        kill(some, signal);
        if (signal == SIGTERM) /* the keeper may have died while it had them frozen */
            kill(some, SIGCONT);
    }
    return some;
}

bool mark_end_orphans(const char *uid, double grace_s, guint *n_ended, GError **error)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    double kill_at_s = clock_steady_s() + grace_s;
    pid_t left = signal_orphans(uid, known, SIGTERM);
    *n_ended += g_hash_table_size(known);
    while (left && clock_steady_s() < kill_at_s + DYING_S) {
        g_usleep(ROUND_US);
        left = signal_orphans(uid, known, clock_steady_s() < kill_at_s ? 0 : SIGKILL);
    }
    return !left || fail(error, ERROR_FAILED,
                         "process %d of an earlier trial outlasts SIGKILL, as one that waits for a "
                         "disk or a driver does; try again when it has ended",
                         left);
}
