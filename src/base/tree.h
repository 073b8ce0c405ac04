/* Whole folders. None of these follows a symbolic link, and each takes as long as the disk does. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

/* What its files take on the disk; 0 when there is no such folder. */
gint64 tree_bytes(const char *path);
/* Succeeds when there is no such folder. Keeps out of other file systems. */
bool tree_remove(const char *path, GError **error);
/* `to` must not exist. Modes and times are kept, since scripts pick their newest file by them, and
 * links into `from` come to point into `to`. On success all is on the disk. Gives up soon after
 * `is_cancelled` is set. */
bool tree_copy(const char *from, const char *to, const atomic_bool *is_cancelled, GError **error);
