/* Puts what render_files gives in a trial's folder, here or by way of a shell. */
#pragma once

#include "base/error.h"

/* Each file is replaced whole, since a job that was adopted may be reading it. `files` may be NULL.
 */
bool trial_files_write(char *const *files, const char *folder, GError **error);
/* One line for a POSIX shell that does the same for `files[0]`. The caller frees it. */
char *trial_file_command(char *const *files, const char *folder);
