/* Finds a process's descendants, wherever they went. It reads /proc, the one way that every
 * kernel offers, so it is kept off the path of trials that end by themselves. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid, parent, group, session;
    char state;   /* as ps shows it */
    guint64 born; /* in clock ticks since boot; tells it from others that have had its id */
} Relative;

/* False when there is no such process. */
bool family_look_up(pid_t pid, Relative *process);
/* What follows `prefix` in the first word with it of the process's `list`, "cmdline" or "environ";
 * or NULL. The caller frees it. */
char *family_find_word(pid_t pid, const char *list, const char *prefix);
/* Whether that very process is still running. Only its `pid` and `born` count. */
bool family_is_alive(const Relative *process);

/* Whether to leave out a child, and all below it. */
typedef bool FamilyFilter(const Relative *child, void *data);

/* This process's descendants: an array of Relative, parents first. `leave_out` may be NULL. */
GArray *family_list(FamilyFilter *leave_out, void *data);
/* The same for another process. Those of 0 are all that there are. */
GArray *family_below(pid_t root);

/* Stops every descendant of `root` with SIGSTOP, and waits a moment for that to take hold. False if
 * it has not. Either way family_thaw must follow. */
bool family_freeze(pid_t root);
void family_thaw(pid_t root);

/* Whether some descendant of `root` has a file in or below `folder` open for writing. */
bool family_writes_in(pid_t root, const char *folder);
