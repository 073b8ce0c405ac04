/* Which processes are which running trial's. Any thread may call. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct Roster Roster;

Roster *roster_new(void);
void roster_free(Roster *roster);

/* The trial's processes are the descendants of `root`. */
void roster_add(Roster *roster, guint trial, pid_t root);
void roster_remove(Roster *roster, guint trial);
void roster_hand_over(Roster *roster, guint from, guint to);
bool roster_has(Roster *roster, guint trial);
/* A new table from each root's pid to its trial. */
GHashTable *roster_roots(Roster *roster);
/* Finds the trial of a process by walking up its parents. */
bool roster_trace(Roster *roster, pid_t pid, guint *trial);
