/* Finds this process's descendants, wherever they went. It reads /proc, the one way that every
 * kernel offers, so it is kept off the path of trials that end by themselves. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid, parent, group, session;
    char state; /* as ps shows it */
} Relative;

/* Whether to leave out a child, and all below it. */
typedef bool FamilyFilter(const Relative *child, void *data);

/* An array of Relative, parents first. `leave_out` may be NULL. */
GArray *family_list(FamilyFilter *leave_out, void *data);

/* Stops every descendant with SIGSTOP, and waits a moment for that to take hold. False if it has
 * not. Either way family_thaw must follow. */
bool family_freeze(void);
void family_thaw(void);

/* Whether some descendant has a file in or below `folder` open for writing. */
bool family_writes_in(const char *folder);
