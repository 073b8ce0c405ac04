/* Finds the name that a value is printed under, by reading backwards from it. */
#pragma once

#include "metrics/phrase.h"

enum { LABEL_BYTES_MAX = 256 };

/* The name at the end of `text`, without quotes or a log's prefix: the `val loss` of
 * `10:00 INFO Epoch 3 val loss`. Empty when there is none. `text` lies in a NUL-terminated line. */
Span label_find(Span text);

/* `label`, lengthened to `name` if `text` spells all of that there. So a name that is asked for may
 * hold what would otherwise end one. */
Span label_extend(Span label, Span text, const char *name);

/* Which counter it names, or WORD_PLAIN. */
WordKind label_counter(Span label);

/* Whether it says which data it is about, as `val_loss` does. */
bool label_has_scope(Span label);
