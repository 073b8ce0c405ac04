/* What `run` and `resume` share: show the run, drive it to its end, and sum it up. */
#pragma once

#include "cli/command.h"
#include "runner/runner.h"

#define FLAG_QUIET                                                                                 \
    {                                                                                              \
        "quiet", 'q', NULL, "Show no progress; only warnings and the summary"                      \
    }

#define FLAG_DETACH                                                                                \
    {                                                                                              \
        "detach", 'd', NULL, "Run in the background, and return at once"                           \
    }

/* capacity_open, but not in silence if the GPU driver hangs. */
Capacity *drive_open_capacity(const Spec *spec, const char *gpu_changes, GError **error);
/* Detaches if the call says so, and finds what the spec may use. Fails when nothing can run. */
Capacity *drive_prepare(const Call *call, const Spec *spec, const char *gpu_changes,
                        GError **error);

/* Fills in the claim and the watcher of `setup` itself. Returns the exit status. */
int drive(const Call *call, RunSetup setup, GError **error);
/* Prints how a run has ended, and returns its exit status. */
int drive_sum_up(const char *folder, const RunResult *result, GError **error);
