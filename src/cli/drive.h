/* What `run` and `resume` share: show the run, drive it to its end, and sum it up. */
#pragma once

#include "cli/command.h"
#include "runner/runner.h"

#define FLAG_QUIET                                                                                 \
    {                                                                                              \
        "quiet", 'q', NULL, "Show no progress; only warnings and the summary"                      \
    }

/* Decides how many trials run at once on this machine. */
bool drive_size(const Spec *spec, Concurrency *concurrency, GError **error);

/* Fills in the claim and the watcher of `setup` itself. Returns the exit status. */
int drive(const Call *call, RunSetup setup, GError **error);
