/* Goes on with an experiment that is not running: what `resume` and `rerun` share. */
#pragma once

#include "cli/command.h"

#define FLAG_LOCAL                                                                                 \
    {                                                                                              \
        "local", 0, NULL, "Run the tuner here, though the last was remote"                         \
    }

/* The spec flags that may differ from the last run's. */
extern const char *const resuming_settings[];

/* Unless `rerun` is NULL, that trial runs again or, for 0, all that failed. Returns the exit
 * status. */
int resuming_run(const Call *call, const guint *rerun, GError **error);
