/* Turns the bytes that one attempt prints into named numbers. No I/O, bounded memory, and the same
 * result however the bytes are cut into pieces. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct MetricReader MetricReader;

typedef enum { STREAM_OUT, STREAM_ERR, STREAM_COUNT } Stream;

/* A metric whose whole curve is wanted: an objective. */
typedef struct {
    const char *name;
    const char *pattern; /* a regular expression that is known to compile; or NULL */
    bool maximize;       /* which way `best` looks */
} MetricWanted;

typedef struct {
    double step; /* the script's own counter, else the number of the report, from 1 */
    double value;
} CurvePoint;

enum { CURVE_POINTS_MAX = 10000 };

/* Starts what a script says to besom itself; see exact.h. */
#define EXACT_TAG "[besom] "

/* What is known of a wanted metric so far. */
typedef struct {
    guint64 reports; /* points of the whole curve; 0 when none was seen */
    double last;     /* may be NaN or infinite; NAN when none was seen */
    double best;     /* the best finite value; NAN when there is none */

    /* The curve, thinned evenly when it would pass CURVE_POINTS_MAX. */
    const CurvePoint *curve;
    guint length;
    bool is_counted; /* its steps are the script's own */
    /* Since metric_reader_mark_seen: whether anything here changed, and the first point that did,
     * or else `length`. The curve may also have shrunk. */
    bool changed;
    guint changed_from;
} MetricSeries;

/* `counter` names the metric that gives the curves their steps; with NULL, the usual counters do.
 * Copies what it needs. */
MetricReader *metric_reader_new(const MetricWanted *wanted, guint n_wanted, const char *counter);
void metric_reader_free(MetricReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MetricReader, metric_reader_free)

/* Forgets all that was read, for the next attempt. Far cheaper than a new reader. */
void metric_reader_reset(MetricReader *reader);
void metric_reader_feed(MetricReader *reader, Stream stream, const char *bytes, size_t size);
/* The output has ended, so an unfinished line and a bar's last frame now count. */
void metric_reader_finish(MetricReader *reader);

/* For a script that logs its values by another way, which is then the only one that counts: what it
 * has printed is forgotten, and until the next reset text feeds only patterns. A line that starts
 * with "[besom-logged]" does this too, and has a tab before each of its NAME=VALUE. */
void metric_reader_ignore_text(MetricReader *reader);
/* One such value, which feeds a metric that is wanted as `name` or as `alias`. A counter that it
 * lacks is negative. */
void metric_reader_take(MetricReader *reader, const char *name, const char *alias, double epoch,
                        double step, double value);
bool metric_reader_wants(const MetricReader *reader, const char *name);
/* As it was given; or NULL. */
const char *metric_reader_counter(const MetricReader *reader);

/* The series for `wanted[index]`. Its curve lasts until the reader is next fed or reset. */
MetricSeries metric_reader_series(const MetricReader *reader, guint index);
void metric_reader_mark_seen(MetricReader *reader);

/* When `wanted[index]` has no exact match and fits several names in part: those names, quoted, as
 * "'train loss' and 'val loss'", and its series is empty. Else NULL. The caller frees it. */
char *metric_reader_rivals(const MetricReader *reader, guint index);

/* Why the script says that it has failed; or NULL. It lasts until the reader is next fed or reset.
 */
const char *metric_reader_failure(const MetricReader *reader);

/* Every metric seen, as a JSON object of last values, in order of first sight. */
void metric_reader_put_json(const MetricReader *reader, GString *out);
