/* What a trial needs, for `besom plan`. */
#pragma once

#include "core/room.h"

/* Each rule, its value at `point` and its reason. Prints nothing when there is no rule. */
void needs_view_print_rules(const Spec *spec, const double *point);
/* The "bundles" and "rules" keys of an open JSON object. */
void needs_view_put_json(GString *out, const Spec *spec, const Offer *offer, const double *point);
