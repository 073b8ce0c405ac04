/* Reads numbers as programs print them. All texts end in a NUL. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    double value;
    double total; /* the 1000 of `930/1000`, whose value is 930; else 0 */
    const char *end;
} Numeral;

/* The number that starts at `text`, with its unit. False if there is none, or if it is only the
 * start of something else: a time, a date, a version, an id, a list. */
bool numeral_read(const char *text, Numeral *numeral);

/* The same after blanks, and inside quotes or a wrapper such as `tensor(...)`. */
bool numeral_read_value(const char *text, Numeral *numeral);

/* What it means as a metric: `930/1000` is 0.93. */
static inline double numeral_measure(const Numeral *numeral)
{
    return numeral->total > 0 ? numeral->value / numeral->total : numeral->value;
}

/* g_ascii_isdigit, without its table in another library. */
static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool is_letter(char byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}
