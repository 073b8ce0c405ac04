/* Reads the `command` key. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/spec.h"

/* Needs the parameters to have been read: it checks their placeholders, and marks them `placed`. */
bool command_read(Spec *spec, const Node *node, GError **error);
