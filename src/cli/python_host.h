/* What a run needs in order to serve `besom.tune`, which starts it and waits for it. */
#pragma once

#include "cli/command.h"

/* Whether the call is of command_run_for_python. */
bool python_host_is_calling(const Call *call);
/* Ties this process's life to the caller's, and refuses what cannot run a Python function. */
bool python_host_admit(const Call *call, const Spec *spec, GError **error);
/* Puts the pickled function in a new experiment's folder. */
bool python_host_keep_function(const Call *call, const char *folder, GError **error);
