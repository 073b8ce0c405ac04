/* Decides which of the values that were printed make up a wanted metric's curve, and when. */
#pragma once

#include "metrics/scanner.h"

enum { RIVALS_MAX = 6 };

typedef enum {
    HELD_NONE,
    HELD_LIVE,      /* the bar may be drawn again */
    HELD_CLOSED,    /* a newline has left it */
    HELD_OVERTAKEN, /* the other stream has printed a newer value than the frame still to come */
} HeldState;

/* A bar's value, which does not count until its step is over. */
typedef struct {
    HeldState state;
    Stream stream;
    Moment moment;
    double value;
} Held;

typedef struct {
    const MetricWanted *wanted;
    GRegex *regex;
    guint overruns;                  /* lines on which the regex gave up */
    guint rank;                      /* of the best fit so far */
    const Name *sources[RIVALS_MAX]; /* the names that fit so well; more than one are rivals */
    guint n_sources;
    Held held;
    Curve curve;
} Objective;

/* `wanted` must outlive it. */
void objective_init(Objective *objective, const MetricWanted *wanted);
void objective_clear(Objective *objective);
void objective_reset(Objective *objective);
void objective_read(Objective *objective, Stream stream, const Frame *frame,
                    const Reading *reading);
/* Forgets its values, which unlike a reset is news. */
void objective_start_over(Objective *objective);
/* A value that was logged under `name`, and not printed. */
void objective_take(Objective *objective, const Name *name, const Moment *moment, double value);
/* Lets a held value count. */
void objective_release(Objective *objective);
/* As metric_reader_rivals. */
char *objective_rivals(const Objective *objective);
