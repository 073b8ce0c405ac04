/* Reads a parameter's `normal`, `log_normal`, `beta`, `round` and `weights`. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/space.h"

/* The item of a parameter's map that names a distribution, or NULL. */
const Node *distribution_find(const Node *map);
/* `is_drawn`: the search only draws values. One that climbs gets shorter tails. */
bool distribution_read(Param *param, const Node *node, bool is_drawn, GError **error);
/* For a range that has been read. */
bool distribution_read_round(Param *param, const Node *node, GError **error);
/* One for each of the parameter's choices, before they are sorted. */
bool distribution_read_weights(Param *param, const Node *node, GError **error);

/* "normal with mean 0 and deviation 1", for a parameter that has a density. */
void distribution_describe(GString *out, const Density *density);
