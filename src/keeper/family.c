#include "keeper/family.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FREEZE_ROUNDS_MAX = 50, FREEZE_ROUND_US = 1000, FIELDS_FROM_SESSION_TO_BIRTH = 16 };

static bool read_relative(int proc_fd, const char *pid, Relative *relative)
{
    char text[512];
    g_snprintf(text, sizeof text, "%s/stat", pid);
    int fd = openat(proc_fd, text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[MAX(size, 0)] = '\0';

    /* "pid (name) state parent group session"; the name may hold anything, brackets too. */
    char *at = strrchr(text, ')');
    if (size <= 0 || !at || strlen(at) < strlen(") S "))
        return false;
    relative->pid = (pid_t)strtol(text, NULL, 10);
    relative->state = at[strlen(") ")];
    relative->parent = (pid_t)strtol(at + strlen(") S "), &at, 10);
    relative->group = (pid_t)strtol(at, &at, 10);
    relative->session = (pid_t)strtol(at, &at, 10);
    for (int i = 0; i < FIELDS_FROM_SESSION_TO_BIRTH; i++)
        relative->born = g_ascii_strtoull(at, &at, 10);
    return true;
}

bool family_look_up(pid_t pid, Relative *process)
{
    char path[32];
    g_snprintf(path, sizeof path, "/proc/%d", pid);
    return read_relative(AT_FDCWD, path, process);
}

bool family_is_alive(const Relative *process)
{
    Relative now;
    return family_look_up(process->pid, &now) && now.born == process->born &&
           !strchr("ZX", now.state);
}

/* Parent's id to a GArray of Relative. */
static GHashTable *children_by_parent(void)
{
    GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    DIR *proc = opendir("/proc");
    if (!proc)
        return table;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        Relative process;
        if (!g_ascii_isdigit(*entry->d_name) ||
            !read_relative(dirfd(proc), entry->d_name, &process))
            continue;
        GArray *siblings = g_hash_table_lookup(table, GINT_TO_POINTER(process.parent));
        if (!siblings) {
            siblings = g_array_new(FALSE, FALSE, sizeof(Relative));
            g_hash_table_insert(table, GINT_TO_POINTER(process.parent), siblings);
        }
        g_array_append_val(siblings, process);
    }
    closedir(proc);
    return table;
}

static GArray *list_below(pid_t root, FamilyFilter *leave_out, void *data)
{
    g_autoptr(GHashTable) table = children_by_parent();
    GArray *family = g_array_new(FALSE, FALSE, sizeof(Relative));
    for (guint visited = 0; visited <= family->len; visited++) {
        pid_t parent = visited ? g_array_index(family, Relative, visited - 1).pid : root;
        const GArray *children = g_hash_table_lookup(table, GINT_TO_POINTER(parent));
        for (guint i = 0; children && i < children->len; i++) {
            const Relative *child = &g_array_index(children, Relative, i);
            if (visited || !leave_out || !leave_out(child, data))
                g_array_append_vals(family, child, 1);
        }
        g_hash_table_remove(table, GINT_TO_POINTER(parent));
    }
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
            const Relative *relative = &g_array_index(family, Relative, i);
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
        kill(g_array_index(family, Relative, i).pid, SIGCONT);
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
        if (writes_under(g_array_index(family, Relative, i).pid, prefix, mounted))
            return true;
    return false;
}

char *family_find_word(pid_t pid, const char *list, const char *prefix)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, list), *words = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &words, &size, NULL))
        return NULL;
    for (const char *at = words; at < words + size; at += strlen(at) + 1)
        if (g_str_has_prefix(at, prefix))
            return g_strdup(at + strlen(prefix));
    return NULL;
}
