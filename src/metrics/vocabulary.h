/* The words that mean something in a script's output. */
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
    WORD_FOLD,     /* with its number, qualifies the names after it */
    WORD_SCOPE,    /* `train`, `val`: qualifies the names after it */
    WORD_SETTINGS, /* `args`, `config`: a scope whose counters count nothing */
    WORD_VARIANT,  /* `mean`, `ema`, `teacher`: makes another metric of the name that it precedes */
    WORD_ASIDE,    /* `per`, `since`: the counters after it are not this line's */
    WORD_REMARK,   /* `best`, `saving`: an aside that repeats a value or comments on one */
    WORD_NOISE,    /* a log's level, or the unit of the value before */
} WordKind;

enum { WORD_BYTES_MAX = 18 };

/* In any case. */
WordKind word_kind(Span word);

/* Whether some run of letters in `text` is of that kind, as `val` in `val_loss`. */
bool words_include(Span text, WordKind kind);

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
