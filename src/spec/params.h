/* Reads the `parameters` key into a space. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/space.h"

/* The parameters are in the order of the map's items. Clear the space even when this fails. */
bool params_read(Space *space, const Node *map, GError **error);
void params_clear(Space *space);

bool params_read_pass(const Node *node, PassStyle *pass, GError **error);
