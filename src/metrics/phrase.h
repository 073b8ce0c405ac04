/* What the words around a line's values say: which step it is, and which data they are about. */
#pragma once

#include "metrics/numeral.h"

typedef struct {
    const char *start, *end;
} Span;

typedef enum {
    WORD_PLAIN,
    WORD_EPOCH,
    WORD_STEP,
    WORD_BATCH,    /* counts only within an epoch */
    WORD_SCOPE,    /* `train`, `val`: qualifies the names after it */
    WORD_SETTINGS, /* `args`, `config`: a scope whose counters count nothing */
    WORD_ASIDE,    /* `best`, `per`: the counters after it are not this line's */
    WORD_NOISE,    /* a log's level, or the unit of the value before */

} WordKind;

enum { SCOPE_BYTES_MAX = 16, COUNT_NONE = -1 };

/* What holds for the rest of a line. It has no padding, so it can be compared as bytes. */
typedef struct {
    char scope[SCOPE_BYTES_MAX]; /* as it was spelt, padded with NULs */
    guint16 echo_depth;          /* open brackets of an echo of the arguments */
    guint8 aside;                /* counters no longer count */
    guint8 tagged;               /* the scope was given as a value, `split=val` */
} Context;

typedef struct {
    double epoch, step, batch; /* each may be COUNT_NONE */
    bool heading;              /* the epoch is announced, as in `Epoch 2/3`, not just mentioned */
    double batches;            /* the 600 of `100/600`, or 0 */
    guint mentions;
} Counters;

WordKind word_kind(Span word);

static inline bool word_is_counter(WordKind kind)
{
    return kind == WORD_EPOCH || kind == WORD_STEP || kind == WORD_BATCH;
}

/* Letters, digits and the punctuation that names hold. Not for bytes past ASCII. */
static inline bool is_word_byte(char byte)
{
    static const bool marks[256] = {
        ['_'] = true, ['-'] = true, ['.'] = true, ['/'] = true, ['@'] = true, ['\''] = true,
        ['%'] = true, ['+'] = true, ['^'] = true, ['#'] = true, ['$'] = true};
    return is_letter(byte) || is_digit(byte) || marks[(guchar)byte];
}

/* Takes `value` as a count of that kind, if it can be one. */
void counters_note(Counters *counters, WordKind kind, double value);

/* Reads `text`, which holds no values and is part of a NUL-terminated `line`. */
void phrase_read(const char *line, Span text, Context *context, Counters *counters);
