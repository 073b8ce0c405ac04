/* The environment variables that a trial gets on top of the tuner's own. */
#pragma once

#include "spec/render.h"

/* As "NAME=value"; free them with g_strfreev. `gpus` is for CUDA_VISIBLE_DEVICES; NULL leaves that
 * as it is, and so does a place with 0 CPUs the thread counts. A reused worker gets nothing that is
 * true of only one trial. */
char **environment_of_trial(const Spec *spec, const double *point, const TrialPlace *place,
                            const char *gpus);
