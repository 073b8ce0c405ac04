/* One metric's points, in bounded memory. A step that is reported again keeps its last value. */
#pragma once

#include "metrics/reader.h"

/* When a value was reported. A counter that the script did not give is negative. */
typedef struct {
    double epoch, step;
    bool firm; /* the counters surely name this report, so it replaces one that has the same */
} Moment;

/* What the points' steps are: the first of these that rises from each point to the next. */
typedef enum { AXIS_EPOCH, AXIS_STEP, AXIS_REPORT } Axis;

typedef struct {
    MetricSeries series; /* what readers see; `best` is brought up to date by curve_settle */
    bool maximize;
    CurvePoint *points;
    Moment *moments;
    guint room; /* of both */
    Axis axis;
    bool ordered;        /* no point's moment is before an earlier one's */
    guint64 stride;      /* a power of two: the points are every stride-th report, and the last */
    double best_dropped; /* of the points that thinning took */
    double best_earlier; /* of all but the last point */
    bool best_stale;
    guint64 repeats;    /* how many reports have had the first one's step, until one has not */
    double first_value; /* which the second of those replaced */
} Curve;

void curve_init(Curve *curve, bool maximize);
void curve_clear(Curve *curve);
/* Forgets every point, which is a change if there were any. */
void curve_empty(Curve *curve);
void curve_add(Curve *curve, const Moment *moment, double value);
void curve_settle(Curve *curve);
void curve_mark_seen(Curve *curve);

/* Negative, zero or positive, as `a` is before, at or after `b`. */
int moment_compare(const Moment *a, const Moment *b);
