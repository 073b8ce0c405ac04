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

/* `label` without the prose before `name`, which it ends in: the `done` of `done val_loss`. Words
 * that make another metric of it stay. So do all before a name of one word, and
 * all before a name that is printed twice nearby, since they tell the two apart. */
Span label_drop_prose(const char *line, Span label, const char *name);

/* Which counter it names, or WORD_PLAIN. */
WordKind label_counter(Span label);
