/* Reads the keys that say which points are run, and how often. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/spec.h"

enum { REPEATS_MAX = 1000 };

/* These need the parameters, the command and the budget to have been read. */
bool points_read(Spec *spec, const Node *list, GError **error);
bool points_read_repeats(Spec *spec, const Node *node, GError **error);
/* Once the constraints are sound. */
bool points_check(const Spec *spec, const Node *list, GError **error);
