/* Starts keepers: besom itself under KEEPER_NAME, in a session of its own, so that neither Ctrl-C
 * nor a signal to the tuner's group reaches it. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* What the tuner inherited under these numbers does not reach trials. The book's is clear of those
 * that scripts use. */
enum { KEEPER_WIRE_FD = 3, KEEPER_PRESENCE_FD = 4, KEEPER_BOOK_FD = 19 };

/* Returns the tuner's end of the wire, or -1. `arguments` ends with NULL. `book_fd` is from
 * roll_new_book, or -1. */
int keepers_spawn(const char *const *arguments, int presence_fd, int book_fd, pid_t *pid,
                  GError **error);
