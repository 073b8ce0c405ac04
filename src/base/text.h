/* Small services for messages that hold users' words. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The one of `known` (NULL-terminated) that `word` is plainly a slip for, or NULL. Letter case,
 * and '-' against '_', count for nothing. */
const char *text_nearest(const char *word, const char *const *known);

/* "; did you mean 'lr'?", or "" when nothing is near. The caller frees it. */
char *text_did_you_mean(const char *word, const char *const *known);
/* The same, but "; use one of: ..." when nothing is near. */
char *text_advice(const char *word, const char *const *known);

/* `text` as valid UTF-8 with control characters spelt out, so that it cannot drive a terminal.
 * The caller frees it. */
char *text_printable(const char *text);

/* A line of a program's output as a terminal would have left it: printable, with no colours, and
 * only the last frame of a bar. The caller frees it. */
char *text_as_shown(const char *line);

/* `words` (NULL-terminated) as a line that a shell splits back into them. The caller frees it. */
char *text_shell_line(const char *const *words);
/* `besom VERB NAME` as such a line, and printable. Without the name it might reach another
 * experiment. The caller frees it. */
char *text_besom_line(const char *verb, const char *name);

/* "s", unless `count` is 1. */
const char *text_plural(double count);

/* Frees `*text`, and puts `with` or a copy of it there. Either may be NULL. */
void text_take(char **text, char *with);
void text_set(char **text, const char *with);

/* Whether `given`, which may be NULL, is `secret`. The time taken tells nothing of the secret. */
bool text_is_secret(const char *given, const char *secret);
