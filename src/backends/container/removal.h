/* Removes containers. Success means that the runtime has confirmed that they are gone. */
#pragma once

#include "backends/container/runtime.h"

typedef struct {
    const char *program, *uid;
    int hurry_fd; /* as in RuntimeCall */
} Removal;

bool removal_of_one(const Removal *removal, const char *name, GError **error);
/* Those of the experiment whose keeper is dead, after SIGTERM and `grace_s`. Adds their number to
 * `n_removed`. */
bool removal_of_orphans(const Removal *removal, double grace_s, guint *n_removed, GError **error);
