/* The environment variables that trials get. */
#pragma once

#include "spec/render.h"

/* Puts what is the same for all trials into this process's environment, where the user has not set
 * it. Call it before any thread is started. */
void environment_share(guint threads);

/* One trial's own, as "NAME=value". Free them with g_strfreev. */
char **environment_of_trial(const Spec *spec, const double *point, const TrialPlace *place);
