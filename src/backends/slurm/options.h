/* The user's own options for sbatch. A list of them may be NULL. */
#pragma once

#include "base/error.h"

/* Refuses those that would break besom, however they are spelt. */
bool options_check(char *const *options, GError **error);
/* The value that the last `--name` or `-letter` gives; or NULL. */
const char *options_value(char *const *options, const char *name, char letter);
