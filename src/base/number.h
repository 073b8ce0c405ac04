/* Numbers as text and in order. Text is returned by value, so `number_exact(x).text` can be an
 * argument of printf with nothing to free; it lasts until the end of that expression. */
#pragma once

#include <stddef.h>

typedef struct {
    char text[32];
} NumberText;

/* The fewest digits that read back as exactly `value`: 0.1, 1e-05, 3. */
NumberText number_exact(double value);
/* For people: five significant digits, or all of a whole number's. */
NumberText number_brief(double value);
/* For people: 40ms, 1.2s, 3m05s, 2h10m, 3d04h. */
NumberText number_duration(double seconds);
/* For people, in powers of 1024: 512 B, 400 MB, 1.5 GB. */
NumberText number_bytes(double bytes);
/* For people: $12.50, $0.0031. */
NumberText number_dollars(double dollars);

/* Smallest first. */
void number_sort(double *values, size_t count);
