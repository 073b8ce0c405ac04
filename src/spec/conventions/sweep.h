/* Turns the tree of a W&B sweep file into that of an experiment. Every node keeps the place of what
 * it was made from, so later errors point into the sweep file. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/spec.h"

bool sweep_is_meant(const Node *root);
/* Replaces the spec's document, and sets its `notice`. */
bool sweep_translate(Spec *spec, GError **error);
/* Once the flags are laid over it: a sweep need not have a metric, but an experiment must. */
void sweep_complete(Spec *spec);

/* Adds the sweep's `parameters` to `params`, and the names of nested ones' groups to `groups`. */
bool sweep_translate_parameters(const Node *given, bool is_grid, Node *params, Node *groups,
                                GError **error);
