/* Finds this process's descendants, wherever they went. It reads /proc, the one way that every
 * kernel offers, so it is kept off the path of trials that end by themselves. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid, parent, group, session;
} Relative;

/* Whether to leave out a child, and all below it. */
typedef bool FamilyFilter(const Relative *child, void *data);

/* An array of Relative, parents first. `leave_out` may be NULL. */
GArray *family_list(FamilyFilter *leave_out, void *data);
