#include "runner/recovery.h"

#include "metrics/reader.h"
#include "store/home.h"
#include "trial/log.h"

static MetricReader *read_metrics(const Spec *spec, const char *text, size_t size)
{
    MetricWanted wanted[OBJECTIVES_MAX];
    for (guint i = 0; i < spec->n_objectives; i++) {
        const Objective *objective = &spec->objectives[i];
        wanted[i] = (MetricWanted){objective->name, objective->pattern, objective->maximize};
    }
    MetricReader *reader = metric_reader_new(wanted, spec->n_objectives, spec->counter);
    metric_reader_feed(reader, STREAM_OUT, text, size);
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
    g_autofree char *trial_folder = home_trial_folder(folder, record->id);
    g_autofree char *path = g_build_filename(trial_folder, TRIAL_LOG_NAME, NULL);
    g_autofree char *log = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &log, &size, NULL))
        return NULL;
    bool was_running = trial_record_was_running(record);
    const char *unstored =
        trial_log_find_attempt(log, size, record->attempts + !was_running, &record->attempts);
    g_autoptr(MetricReader) reader =
        unstored ? read_metrics(spec, unstored, log + size - unstored) : NULL;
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
