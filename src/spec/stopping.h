/* The keys that cut trials short or carry them on: stopping rules, checkpoints and populations.
 * Private to spec/. Each is a row of `keys`. */
#pragma once

#include "spec/node.h"
#include "spec/spec.h"

enum { REDUCTION_MAX = 100, INTERVAL_MAX = 1000000000, BRACKETS_MAX = 100 };

/* By StoppingKind; the last is NULL. */
extern const char *const stopping_rule_names[];

bool stopping_read_rule(Spec *spec, const Node *node, GError **error);
bool stopping_read_min_step(Spec *spec, const Node *node, GError **error);
bool stopping_read_reduction(Spec *spec, const Node *node, GError **error);
bool stopping_read_checkpoints(Spec *spec, const Node *node, GError **error);
bool stopping_read_interval(Spec *spec, const Node *node, GError **error);
bool stopping_read_fixed(Spec *spec, const Node *list, GError **error);

/* Reads the map `hyperband`, once the rule is known. */
bool stopping_settle_hyperband(Spec *spec, GError **error);

/* What `search: pbt` needs of the other keys, once all are read. */
bool stopping_check_population(const Spec *spec, GError **error);
