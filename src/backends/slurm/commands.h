/* Runs Slurm's commands, clear of the variables that would change their meaning. */
#pragma once

#include "base/errand.h"
#include "base/error.h"

/* Whether they are installed, and no variable would send jobs where squeue does not look. */
bool commands_check(GError **error);
/* As errand_start. `input` may be NULL. */
Errand *commands_run(struct event_base *loop, const char *const *argv, const char *input,
                     ErrandDone *done, void *data);
