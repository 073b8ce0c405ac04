/* `run` and `resume` when the tuner goes to another machine. */
#pragma once

#include "cli/command.h"

#define FLAG_REMOTE                                                                                \
    {                                                                                              \
        "remote", 0, NULL, "Run the tuner itself as a SageMaker job, and return"                   \
    }

/* These two return the exit status. */
int sending_run(const Call *call, Spec *spec, const GPtrArray *lessons, GError **error);
int sending_resume(const Call *call, const Experiment *experiment, Spec *spec,
                   const GPtrArray *reruns, GError **error);
