/* Short ways to load a spec in a test. */
#pragma once

#include "spec/spec.h"

/* The least that a file must say. */
#define BASE "command: train\nminimize: loss\n"

/* `text` is the file e.yaml, or NULL. `flags` is a shell line of long flags, each followed by its
 * value, and then perhaps `--` and a command; or NULL. */
Spec *try_load(const char *text, const char *flags, GError **error);
Spec *must_load(const char *text, const char *flags);
/* The same from a file that is there. */
Spec *try_load_file(const char *path, const char *flags, GError **error);
/* A spec whose one parameter is x. */
Spec *load_param(const char *range);

/* Asserts a mistake whose message fits the glob `expected`. */
void assert_mistake(const GError *error, const char *expected);
void assert_refused(const char *text, const char *flags, const char *expected);
