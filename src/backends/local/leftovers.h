/* What is left on this machine when a tuner and its keepers die together: the processes below a
 * trial's command, and containers. These calls block, and need the experiment's claim. */
#pragma once

#include "backends/container/runtime.h"

/* In an experiment's folder for as long as it may have containers. It names the runtime. */
#define LEFTOVERS_MARK_NAME "has-containers"

/* Before the first container is made. */
bool leftovers_expect(const char *folder, const Runtime *runtime, GError **error);

/* Ends them. `removed` gets "2 containers" or the like if there were any, also on failure; the
 * caller frees it. */
bool leftovers_end(const Spec *spec, const char *folder, const char *uid, char **removed,
                   GError **error);
