/* Reads the `command` key. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/spec.h"

/* Needs the parameters to have been read: it checks their placeholders, and marks them `placed`. */
bool command_read(Spec *spec, const Node *node, GError **error);

/* The path of the script that the command seems to run, or NULL. `node` may be NULL, and need not
 * have been checked. The caller frees it. */
char *command_script(const Node *node);

/* With `reuse` a command serves many trials, so nothing in it may differ from one to the next. */
bool command_check_reusable(const Spec *spec, GError **error);
