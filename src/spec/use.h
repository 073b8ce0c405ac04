/* Lays a script's own declarations under an experiment's. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/spec.h"

/* A rule file that is built into besom. */
typedef struct {
    const char *name; /* "rllib/ppo" */
    const char *text;
} ShippedFile;

/* Made from rules/ by the build. The last has a NULL name. */
extern const ShippedFile shipped_files[];

/* Merges what `use` names into `spec->document`, or else, if `picks_up`, the file beside the
 * command's script. Fills `spec->used`, and leaves `use: none` where it merged anything. */
bool use_merge(Spec *spec, bool picks_up, GError **error);
