/* Tells a runtime's failures from those of the command in its container. */
#pragma once

#include "backends/backend.h"

typedef struct {
    const Runtime *runtime;
    const char *name;    /* the container's */
    const char *program; /* the command's first word */
    const char *folder;  /* the trial's, whose log has all the output */
    bool needs_shell;    /* to open named pipes */
    int hurry_fd;
} Inquest;

/* Corrects `outcome`, which is how the attached runtime ended. Returns its new detail, which the
 * caller frees; or NULL. */
char *verdict_reach(const Inquest *inquest, Outcome *outcome);
