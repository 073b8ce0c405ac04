#include "runner/recovery.h"

#include "backends/output.h"
#include "trial/layout.h"
#include "trial/log.h"

static MetricReader *read_metrics(const Spec *spec, GBytes *text)
{
    MetricWanted wanted[OBJECTIVES_MAX];
    output_wanted(spec, wanted);
    MetricReader *reader = metric_reader_new(wanted, spec->n_objectives, spec->counter);
    metric_reader_feed(reader, STREAM_OUT, g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    metric_reader_finish(reader);
    return reader;
}

/* Without the script's own steps there is no telling which points are stored, but for the last. */
static void add_series(Course *course, guint objective, MetricSeries series)
{
    Reading reading = {series.reports,
                       series.last,
                       series.best,
                       series.is_counted,
                       .n_points = series.length,
                       .points = (const double *)series.curve};
    const double only_last[] = {1, series.last};
    if (!series.is_counted) {
        reading.reports = reading.n_points = series.last != course_reading(course, objective).last;
        reading.points = only_last;
    }
    if (series.reports > 0)
        course_extend(course, objective, &reading);
}

char *recovery_read_log(const Spec *spec, const char *folder, TrialRecord *record, Course *course)
{
    g_autofree char *trial_folder = trial_folder_path(folder, record->id);
    guint first = record->attempts + !trial_record_was_running(record);
    gint64 offset = 0;
    g_autoptr(GBytes) unstored =
        trial_log_read_attempt(trial_folder, first, &record->attempts, &offset);
    g_autoptr(MetricReader) reader = unstored ? read_metrics(spec, unstored) : NULL;
    if (!reader || metric_reader_series(reader, 0).reports == 0)
        return NULL;

    course_begin_attempt(course, true);
    for (guint i = 0; i < spec->n_objectives; i++)
        add_series(course, i, metric_reader_series(reader, i));
    GString *metrics = g_string_new(NULL);
    metric_reader_put_json(reader, metrics);
    record->state = TRIAL_WAITING;
    record->reports = course_reading(course, 0).reports;
    record->best = course_reading(course, 0).best;
    record->error = NULL;
    return record->metrics = g_string_free(metrics, FALSE);
}
