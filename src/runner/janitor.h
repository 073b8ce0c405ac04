/* Looks after the checkpoints, on a thread of its own: copies them, deletes those that are no
 * longer needed, and measures them and the disk. It works in order, so it never deletes one
 * mid-copy. */
#pragma once

#include "core/core.h"

#include <event2/event.h>

typedef struct Janitor Janitor;

/* On the loop, with an EVENT_COPIED or an EVENT_DISK. */
typedef void JanitorNews(void *data, Event event);

Janitor *janitor_new(const Spec *spec, const char *folder, struct event_base *loop,
                     JanitorNews *tell, void *data, GError **error);
/* Finishes its deletions, but not its copies. */
void janitor_free(Janitor *janitor);

/* The disk as it is now, for before the loop runs. */
Disk janitor_first_look(const Janitor *janitor);
void janitor_copy(Janitor *janitor, guint source, guint trial);
/* Measures the disk and, unless it is 0, the checkpoint of a trial whose attempt has ended. */
void janitor_measure(Janitor *janitor, guint trial);
/* Only what is stored may cost another trial its checkpoint. */
void janitor_on_stored(Janitor *janitor, const TrialRecord *record);
/* A trial cannot run again while this holds. */
bool janitor_is_deleting(const Janitor *janitor, guint trial);
/* As retention_reopen. */
void janitor_on_rerun(Janitor *janitor, const TrialRecord *record);
