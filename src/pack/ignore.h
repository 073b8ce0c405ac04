/* Patterns that leave files out, by the rules of gitignore(5). */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum { IGNORE_UNSAID, IGNORE_LEAVE_OUT, IGNORE_KEEP } IgnoreVerdict;

/* An empty list of patterns, of which the last that matches decides. Shortening it forgets the
 * latest. */
GPtrArray *ignore_new(void);
/* Adds the lines of a file that lies `depth` folders below the top. */
void ignore_add(GPtrArray *patterns, const char *text, guint depth);
/* For the path from the top that is made of `names`, given that no folder on it is left out. */
IgnoreVerdict ignore_judge(const GPtrArray *patterns, const GPtrArray *names, bool is_folder);
