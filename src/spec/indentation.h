/* Finds the line whose indentation keeps a file from being YAML. Private to spec/. */
#pragma once

#include <glib.h>

/* What to change in `text`, which libyaml reads only as far as the line `problem` (from 0); or NULL
 * when indentation does not seem to be the cause. The caller frees it. */
char *indentation_advice(const char *text, size_t problem);
