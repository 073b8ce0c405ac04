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
/* For a program that reads standard error and draws the progress itself. From here on, failures are
 * told even when quiet, and there are lines of \x1e and a JSON object: first with the `folder`,
 * percent-encoded, and then with each `view` of the bar and the best results. */
void progress_serve_program(Progress *progress, const char *folder);
