#include "keeper/family.h"

#include "keeper/roll.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FREEZE_ROUNDS_MAX = 50, FREEZE_ROUND_US = 1000 };

static guint find_first_child(const Roll *roll, pid_t parent)
{
    guint low = 0;
    for (guint high = roll->count; low < high;) {
        guint middle = (low + high) / 2;
        if (roll->processes[middle].parent < parent)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The bound is for a roll that is being overwritten, which may lead in a circle. */
static void gather(GArray *family, const Roll *roll, pid_t root, FamilyFilter *leave_out,
                   void *data)
{
    for (guint visited = 0; visited <= family->len && family->len < roll->count; visited++) {
        pid_t parent = visited ? g_array_index(family, Process, visited - 1).pid : root;
        for (guint i = find_first_child(roll, parent);
             i < roll->count && roll->processes[i].parent == parent; i++)
            if (visited || !leave_out || !leave_out(&roll->processes[i], data))
                g_array_append_val(family, roll->processes[i]);
    }
}

static GArray *list_below(pid_t root, FamilyFilter *leave_out, void *data)
{
    GArray *family = g_array_new(FALSE, FALSE, sizeof(Process));
    Roll roll;
    do {
        roll = roll_call();
        gather(g_array_set_size(family, 0), &roll, root, leave_out, data);
    } while (!roll_finish(&roll));
    return family;
}

GArray *family_list(FamilyFilter *leave_out, void *data)
{
    return list_below(getpid(), leave_out, data);
}

GArray *family_below(pid_t root)
{
    return list_below(root, NULL, NULL);
}

/* In rounds, since a process can fork between being listed and being stopped. One that sleeps in
 * the kernel, as the parent of a vfork does, runs no more code once it has been sent the signal. */
bool family_freeze(pid_t root)
{
    g_assert(root > 0);
    g_autoptr(GHashTable) signalled = g_hash_table_new(NULL, NULL);
    for (int round = 0; round < FREEZE_ROUNDS_MAX; round++) {
        g_autoptr(GArray) family = family_below(root);
        bool is_frozen = true;
        for (guint i = 0; i < family->len; i++) {
            const Process *relative = &g_array_index(family, Process, i);
            bool is_new = g_hash_table_add(signalled, GINT_TO_POINTER(relative->pid));
            if (kill(relative->pid, SIGSTOP) == 0)
                is_frozen &= !is_new && strchr("TtZXD", relative->state);
        }
        if (is_frozen)
            return true;
        g_usleep(round ? FREEZE_ROUND_US : 0);
    }
    return false;
}

void family_thaw(pid_t root)
{
    g_assert(root > 0);
    g_autoptr(GArray) family = family_below(root);
    for (guint i = 0; i < family->len; i++)
        kill(g_array_index(family, Process, i).pid, SIGCONT);
}

static bool writes_under(pid_t pid, const char *prefix, const char *alias)
{
    char path[PATH_MAX];
    g_snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *fds = opendir(path);
    if (!fds)
        return false;
    bool writes = false;
    for (const struct dirent *entry; !writes && (entry = readdir(fds));) {
        ssize_t size = readlinkat(dirfd(fds), entry->d_name, path, sizeof path - 1);
        path[MAX(size, 0)] = '\0';
        /* The link's own permissions say how the file was opened. */
        struct stat link;
        writes = (g_str_has_prefix(path, prefix) || g_str_has_prefix(path, alias)) &&
                 fstatat(dirfd(fds), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
                 link.st_mode & S_IWUSR;
    }
    closedir(fds);
    return writes;
}

bool family_writes_in(pid_t root, const char *folder)
{
    char real[PATH_MAX];
    if (!realpath(folder, real))
        return false;
    g_autofree char *prefix = g_strconcat(real, "/", NULL);
    g_autofree char *mounted = g_strconcat(folder, "/", NULL); /* as a container has it */
    g_autoptr(GArray) family = family_below(root);
    for (guint i = 0; i < family->len; i++)
        if (writes_under(g_array_index(family, Process, i).pid, prefix, mounted))
            return true;
    return false;
}
