/* What becomes of parameters that are appended to `sh -c SCRIPT`. Private to spec/. */
#pragma once

#include "spec/spec.h"

/* The SCRIPT in `words`, also after `env` and with other options; or NULL. */
const char *shell_find_script(char *const *words);

/* Which parameters that script never sees, and the fix; or NULL. The caller frees it. */
char *shell_caution(const Spec *spec);
/* Refuses a script that loses some and starts a program, as the best trial would be a fluke. */
bool shell_check(const Spec *spec, GError **error);
