/* The user's own options for sbatch. A list of them may be NULL. */
#pragma once

#include "spec/node.h"

/* Refuses those that would break besom, however they are spelt. */
bool sbatch_check(char *const *options, const Node *node, GError **error);
/* The value that the last `--name` or `-letter` gives; or NULL. */
const char *sbatch_option(char *const *options, const char *name, char letter);
