/* Stands in for every service and program, by replacing net/http.h and base/errand.h.
 *
 * An input lists answers: a line "@STATUS WORDS", then a body. A request, or a command line, gets
 * the first unused answer whose words it holds, else the last such, else an empty success. The
 * status is HTTP's, where 0 is a lost reply, or that of a program's exit.
 *
 * In a seed, the answer to "expected" is part of what besom must then say. */
#pragma once

#include <glib.h>

/* Also puts made-up keys for AWS in the environment. */
void answers_load(const char *input, size_t size);
/* Something that besom has made of the answers. May be NULL. */
void answers_hear(const char *text);
/* Aborts if a call was neither answered nor cancelled. */
void answers_clear(void);
/* The body of the answer to `request`; or NULL. */
const char *answers_take(const char *request);
/* Puts the answer to `name`, or else `otherwise`, in a file that `variable` then names. With
 * neither, the variable is unset. */
void answers_write(const char *name, const char *variable, const char *otherwise);
