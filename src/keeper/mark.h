/* Knows a keeper's processes and containers again when the keeper is dead.
 *
 * A mark names the experiment and the keeper: "besom-UID-PID.BORN". Every trial has it in its
 * environment, and a container's name begins with it. Nothing else sets that variable, and what
 * belongs to a keeper that lives, such as one for a copy of the experiment, is never an orphan. */
#pragma once

#include "base/error.h"
#include "keeper/family.h"

#define MARK_VARIABLE "BESOM_KEEPER"

/* That of this process. The caller frees it. */
char *mark_new(const char *uid);
/* The one that a process began with; NULL if it had none or that may not be read. The caller frees
 * it. */
char *mark_of(pid_t pid);
/* Whether `text` begins with a mark of that experiment whose keeper is dead. */
bool mark_is_orphaned(const char *text, const char *uid);

/* Ends this user's processes that have such a mark, and all below them: by SIGTERM, and by SIGKILL
 * after `grace_s`. Adds their number to `n_ended`. Fails if one outlasts that. */
bool mark_end_orphans(const char *uid, double grace_s, guint *n_ended, GError **error);
