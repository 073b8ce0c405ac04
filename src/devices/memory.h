/* Measures the machine's memory, and what trials hold of it. In bytes. */
#pragma once

#include <glib.h>

typedef struct {
    gint64 total, free;
} Memory;

/* Within this process's control groups. Caches that can be dropped count as free. */
Memory memory_of_machine(void);
/* `memory`, cut down to the limit of the control group in `folder`, if it has one. */
Memory memory_within_group(Memory memory, const char *folder);

/* Returns a Usage, with `memory` set, for each of `roots`. That maps pids to trials, whose
 * processes are the descendants of those pids and of this process. */
GArray *memory_of_trials(GHashTable *roots);
