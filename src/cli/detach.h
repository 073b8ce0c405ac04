/* `--detach`: the run goes on in a session of its own, but a mistake is still told at once. */
#pragma once

#include "base/error.h"

/* Forks, so call it before any thread or driver is started. Returns only in the child, or on an
 * error; the parent exits with the child's status, or with 0 at detach_release. */
bool detach_begin(GError **error);
/* Lets the parent go. Does nothing without detach_begin. */
void detach_release(void);
