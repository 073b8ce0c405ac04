/* The spelling of numeric ranges: 1..8, 0.1..0.5:0.1, log:1e-5..1e-1. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/space.h"

/* Whether `text` is a range or a near miss of one, and so must not pass for a constant. */
bool range_is_meant(const char *text);
/* Fills the kind, the ends, the step and the scale from a scalar. */
bool range_read(Param *param, const Node *node, GError **error);
