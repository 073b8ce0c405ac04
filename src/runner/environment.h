/* The environment variables that a trial gets on top of the tuner's own. */
#pragma once

#include "spec/render.h"

/* As "NAME=value"; free them with g_strfreev. `gpus` is for CUDA_VISIBLE_DEVICES; NULL leaves that
 * as it is, and so do 0 `threads` their settings. A reused worker gets nothing that is true of only
 * one trial. */
char **environment_of_trial(const Spec *spec, const double *point, const TrialPlace *place,
                            guint threads, const char *gpus);
