/* Shows a run as it goes: a live view on a terminal, and elsewhere a plain line for each result. */
#pragma once

#include "runner/runner.h"

typedef struct Progress Progress;

/* `is_quiet` leaves only the notices. Output that a lost terminal would get goes to a file in
 * `folder`. */
Progress *progress_new(const Spec *spec, const char *folder, bool is_quiet);
void progress_free(Progress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_free)

RunWatcher progress_watcher(Progress *progress);
/* From here on, standard output and error go to that file. */
void progress_detach(Progress *progress);
