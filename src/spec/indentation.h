/* Finds the line whose indentation keeps a file from being YAML. Private to spec/. */
#pragma once

#include <glib.h>

/* How many lines of `text` libyaml gets through; G_MAXSIZE if it reads all. */
size_t indentation_count_lines_read(const GString *text);

/* What to change in `text`, which libyaml reads only as far as the line `problem` (from 0); or NULL
 * when indentation does not seem to be the cause. The caller frees it. */
char *indentation_advice(const char *text, size_t problem);
