#include "metrics/curve.h"

#include <math.h>

enum { ROOM_MIN = 16 };
G_STATIC_ASSERT(CURVE_POINTS_MAX % 2 == 0);

void curve_init(Curve *curve, bool maximize)
{
    *curve = (Curve){.maximize = maximize};
    curve_empty(curve);
}

void curve_clear(Curve *curve)
{
    g_free(curve->points);
    g_free(curve->moments);
}

void curve_empty(Curve *curve)
{
    bool changed = curve->series.changed || curve->series.length > 0;
    curve->series =
        (MetricSeries){.last = NAN, .best = NAN, .curve = curve->points, .changed = changed};
    curve->axis = AXIS_EPOCH;
    curve->ordered = true;
    curve->stride = 1;
    curve->repeats = 0;
    curve->best_dropped = curve->best_earlier = NAN;
}

void curve_mark_seen(Curve *curve)
{
    curve->series.changed = false;
    curve->series.changed_from = curve->series.length;
}

int moment_compare(const Moment *a, const Moment *b)
{
    if (a->epoch != b->epoch)
        return a->epoch < b->epoch ? -1 : 1;
    return (a->step > b->step) - (a->step < b->step);
}

static double better(const Curve *curve, double best, double value)
{
    bool no_better = curve->maximize ? value <= best : value >= best;
    return no_better || !isfinite(value) ? best : value;
}

static void touch(MetricSeries *series, guint index)
{
    series->changed_from = MIN(series->changed_from, index);
}

static double count_at(const Curve *curve, guint index)
{
    return curve->axis == AXIS_EPOCH ? curve->moments[index].epoch : curve->moments[index].step;
}

static bool has_counter(const Moment *moment)
{
    return moment->epoch >= 0 || moment->step >= 0;
}

/* Gives a point its step. One without a counter, such as a closing summary, follows the one before,
 * and such a first one, as of a model that was just loaded, precedes the second.
 * False if the axis does not rise there. */
static bool place(Curve *curve, guint index)
{
    CurvePoint *point = &curve->points[index];
    if (curve->axis == AXIS_REPORT) {
        bool is_last = index + 1 == curve->series.length;
        point->step = (double)(is_last ? curve->series.reports : index * curve->stride + 1);
        return true;
    }
    double count = count_at(curve, index);
    if (index == 0 && curve->series.length > 1 && !has_counter(curve->moments))
        count = count_at(curve, 1) - 1;
    point->step = count < 0 && index > 0 ? point[-1].step + 1 : count;
    return index > 0 ? point->step > point[-1].step : count >= 0;
}

static void change_axis(Curve *curve, Axis first_to_try)
{
    for (curve->axis = first_to_try;; curve->axis++) {
        guint placed = 0;
        while (placed < curve->series.length && place(curve, placed))
            placed++;
        if (placed == curve->series.length)
            break;
    }
    touch(&curve->series, 0);
}

static void thin(Curve *curve)
{
    curve->series.length /= 2;
    curve->stride *= 2;
    for (guint i = 0; i < curve->series.length; i++) {
        curve->best_dropped = better(curve, curve->best_dropped, curve->points[2 * i + 1].value);
        curve->points[i] = curve->points[2 * i];
        curve->moments[i] = curve->moments[2 * i];
    }
    touch(&curve->series, 0);
}

static void grow(Curve *curve)
{
    curve->room = CLAMP(2 * curve->room, ROOM_MIN, CURVE_POINTS_MAX);
    curve->series.curve = curve->points = g_renew(CurvePoint, curve->points, curve->room);
    curve->moments = g_renew(Moment, curve->moments, curve->room);
}

static void append(Curve *curve, const Moment *moment, double value)
{
    MetricSeries *series = &curve->series;
    if (series->length > 0) {
        double previous = curve->points[series->length - 1].value;
        curve->best_earlier = better(curve, curve->best_earlier, previous);
        curve->ordered &= moment_compare(moment, &curve->moments[series->length - 1]) >= 0;
        if ((series->reports - 1) & (curve->stride - 1)) {
            curve->best_dropped = better(curve, curve->best_dropped, previous);
            series->length--;
        }
    }
    if (series->length == CURVE_POINTS_MAX)
        thin(curve);
    else if (series->length == curve->room)
        grow(curve);
    guint index = series->length++;
    series->reports++;
    curve->points[index].value = value;
    curve->moments[index] = *moment;
    touch(series, index);
    if (index == 1 && !has_counter(curve->moments) && has_counter(moment))
        change_axis(curve, AXIS_EPOCH);
    else if (!place(curve, index))
        change_axis(curve, curve->axis + 1);
}

/* The first point that is not before `moment`, which is not after the last. */
static guint find(const Curve *curve, const Moment *moment)
{
    guint low = 0, high = curve->series.length - 1;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (moment_compare(&curve->moments[middle], moment) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool replace(Curve *curve, const Moment *moment, double value)
{
    guint last = curve->series.length - 1;
    int order = moment_compare(moment, &curve->moments[last]);
    if (order > 0)
        return false;
    guint index = order == 0 ? last : find(curve, moment);
    if (moment_compare(moment, &curve->moments[index]) == 0) {
        curve->points[index].value = value;
        curve->best_stale |= index < last;
        touch(&curve->series, index);
        return true;
    }
    if (curve->stride == 1 || !curve->ordered)
        return false;
    /* Its point was thinned away. */
    curve->best_dropped = better(curve, curve->best_dropped, value);
    curve->best_stale = true;
    return true;
}

/* A step that is the same in the first three reports may be a setting (`iter=100`) or a process's
 * rank. Those reports are points of their own, and become one again if the step moves after all. */
static bool step_is_constant(Curve *curve, const Moment *moment)
{
    if (curve->series.length == 0) {
        curve->repeats = moment->firm && moment->epoch < 0;
        return false;
    }
    if (curve->repeats == 0)
        return false;
    Moment first = curve->moments[0];
    double last = curve->series.last;
    if (moment_compare(moment, &first) != 0) {
        if (curve->repeats >= 3 && moment->firm) {
            curve_empty(curve);
            append(curve, &first, last);
        }
        curve->repeats = 0;
    } else if (++curve->repeats == 2) {
        curve->first_value = last;
    } else if (curve->repeats == 3) {
        curve->points[0].value = curve->first_value;
        append(curve, &first, last);
    }
    return curve->repeats >= 3;
}

void curve_add(Curve *curve, const Moment *moment, double value)
{
    bool may_repeat = !step_is_constant(curve, moment) && moment->firm && curve->series.length > 0;
    if (!may_repeat || !replace(curve, moment, value))
        append(curve, moment, value);
    curve->series.last = value;
    curve->series.changed = true;
}

void curve_settle(Curve *curve)
{
    guint length = curve->series.length;
    curve->series.is_counted = curve->axis != AXIS_REPORT;
    if (length == 0)
        return;
    if (curve->best_stale) {
        curve->best_stale = false;
        curve->best_earlier = curve->best_dropped;
        for (guint i = 0; i + 1 < length; i++)
            curve->best_earlier = better(curve, curve->best_earlier, curve->points[i].value);
    }
    curve->series.best = better(curve, curve->best_earlier, curve->points[length - 1].value);
}
