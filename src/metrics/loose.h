/* Values that are printed with no separator: `val loss 2.06`, `accuracy is 0.93`. */
#pragma once

#include "metrics/numeral.h"

/* The value after a name that ends at `end`, if it is printed in that way. */
bool loose_read(const char *end, Numeral *numeral);

/* The end of the first whole `name` that ends at `from` or later and has such a value; or NULL.
 * `from` points into the NUL-terminated `line`. */
const char *loose_find(const char *line, const char *from, const char *name);
