/* Finds a process's descendants, wherever they went. That takes a roll of all processes, so it is
 * kept off the path of trials that end by themselves. */
#pragma once

#include "keeper/process.h"

/* Whether to leave out a child, and all below it. */
typedef bool FamilyFilter(const Process *child, void *data);

/* This process's descendants: an array of Process, parents first. `leave_out` may be NULL. */
GArray *family_list(FamilyFilter *leave_out, void *data);
/* The same for another process. Those of 0 are all that there are. */
GArray *family_below(pid_t root);

/* Stops every descendant of `root` with SIGSTOP, and waits a moment for that to take hold. False if
 * it has not. Either way family_thaw must follow. */
bool family_freeze(pid_t root);
void family_thaw(pid_t root);

/* Whether some descendant of `root` has a file in or below `folder` open for writing. */
bool family_writes_in(pid_t root, const char *folder);
