#include "keeper/process.h"

#include "base/descriptors.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FIELDS_FROM_SESSION_TO_BIRTH = 16 };

bool process_look_up(pid_t pid, Process *process)
{
    char text[512];
    g_snprintf(text, sizeof text, "/proc/%d/stat", pid);
    auto_fd fd = openat(AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd >= 0 ? read(fd, text, sizeof text - 1) : 0;
    text[MAX(size, 0)] = '\0';

    /* "pid (name) state parent group session"; the name may hold anything, brackets too. */
    char *at = strrchr(text, ')');
    if (!at || strlen(at) < strlen(") S "))
        return false;
    process->pid = pid;
    process->state = at[strlen(") ")];
    process->parent = (pid_t)strtol(at + strlen(") S "), &at, 10);
    process->group = (pid_t)strtol(at, &at, 10);
    process->session = (pid_t)strtol(at, &at, 10);
    for (int i = 0; i < FIELDS_FROM_SESSION_TO_BIRTH; i++)
        process->born = g_ascii_strtoull(at, &at, 10);
    return true;
}

bool process_is_alive(const Process *process)
{
    Process now;
    return process_look_up(process->pid, &now) && now.born == process->born &&
           !strchr("ZX", now.state);
}

char *process_find_word(pid_t pid, const char *list, const char *prefix)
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
