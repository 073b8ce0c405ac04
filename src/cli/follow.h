/* Shows a run whose tuner is on a cluster's head as though it were here. */
#pragma once

#include "cli/command.h"

/* Until it ends. Ctrl-C stops the run; whatever else ends this process leaves it running. Returns
 * the run's exit status. */
int follow(const Call *call, const char *folder, GError **error);
