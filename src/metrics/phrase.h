/* What the words around a line's values say: which step it is, and which data they are about. */
#pragma once

#include "metrics/vocabulary.h"

enum { SCOPE_BYTES_MAX = 16, REMARK_BYTES_MAX = 10, FOLD_MAX = 254, COUNT_NONE = -1 };

/* What holds for the rest of a line. It has no padding, so it can be compared as bytes. */
typedef struct {
    char scope[SCOPE_BYTES_MAX];   /* as it was spelt, padded with NULs */
    char remark[REMARK_BYTES_MAX]; /* likewise: the `Best` that the line opened with */
    guint16 echo_depth;            /* open brackets of an echo of the arguments */
    guint8 aside;                  /* counters no longer count */
    guint8 tagged;                 /* the scope was given as a value, `split=val` */
    guint8 fold;                   /* its number plus 1, or 0 */
    guint8 begun;                  /* a value has been read */
} Context;

typedef struct {
    double epoch, step, batch; /* each may be COUNT_NONE */
    bool heading;              /* the epoch is announced, as in `Epoch 2/3`, not just mentioned */
    double batches;            /* the 600 of `100/600`, or 0 */
    guint mentions;
    const char *name; /* of the counter that the user chose; or NULL */
    double named;     /* its value; or COUNT_NONE */
} Counters;

/* Takes `value` as the number of a fold, if it can be one. */
void context_note_fold(Context *context, double value);

/* Takes `value` as a count of that kind, if it can be one. */
void counters_note(Counters *counters, WordKind kind, double value);

/* Whether `label` is the counter that the user chose. The usual ones match in any case. */
bool counters_are_named(const Counters *counters, Span label);
void counters_note_named(Counters *counters, double value);

/* Reads `text`, which holds no values and is part of a NUL-terminated `line`. */
void phrase_read(const char *line, Span text, Context *context, Counters *counters);

/* Heeds what follows a metric's value. Of `0.5 -> 0.4` it leaves the new value in `numeral`. False
 * if the number is only a part of something, as in `0.5 * x` or `1 234.5`. It must not be at the
 * start of its line. */
bool phrase_complete_value(Numeral *numeral);
