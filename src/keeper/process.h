/* What /proc says of one process. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid, parent, group, session;
    char state;   /* as ps shows it */
    guint64 born; /* in clock ticks since boot; tells it from others that have had its id */
} Process;

/* False when there is no such process. */
bool process_look_up(pid_t pid, Process *process);
/* Whether that very process is still running. Only its `pid` and `born` count. */
bool process_is_alive(const Process *process);
/* What follows `prefix` in the first word with it of the process's `list`, "cmdline" or "environ";
 * or NULL. The caller frees it. */
char *process_find_word(pid_t pid, const char *list, const char *prefix);
