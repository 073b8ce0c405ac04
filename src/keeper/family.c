#include "keeper/family.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
    relative->parent = (pid_t)strtol(at + strlen(") S "), &at, 10);
    relative->group = (pid_t)strtol(at, &at, 10);
    relative->session = (pid_t)strtol(at, &at, 10);
    return true;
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

GArray *family_list(FamilyFilter *leave_out, void *data)
{
    g_autoptr(GHashTable) table = children_by_parent();
    GArray *family = g_array_new(FALSE, FALSE, sizeof(Relative));
    for (guint visited = 0; visited <= family->len; visited++) {
        pid_t parent = visited ? g_array_index(family, Relative, visited - 1).pid : getpid();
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
