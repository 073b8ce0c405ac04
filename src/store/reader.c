#include "store/reader.h"

#include "base/text.h"
#include "store/database.h"
#include "trial/statement.h"

#include <math.h>
#include <string.h>

static const char *column_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

static double column_number(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? NAN
                                                           : sqlite3_column_double(row, column);
}

/* A tuner elsewhere may have yet to open the store, or have ended without doing so. */
static void heed_away(Experiment *experiment)
{
    const Away *away = experiment->away;
    text_set(&experiment->directory, away->directory);
    if (away->stage == AWAY_ALIVE && (away->delay || experiment->state != RUN_RUNNING))
        text_set(&experiment->note, away->delay);
    if (away->stage == AWAY_ALIVE)
        experiment->state = RUN_RUNNING;
    else if (experiment->state == RUN_CRASHED)
        experiment->state = away->unstored_state;
}

static bool read_run(Experiment *experiment, GError **error)
{
    g_autoptr(sqlite3_stmt) row = database_prepare(
        experiment->db,
        "SELECT spec, directory, created, updated, elapsed, state, note, gpus, uid,"
        " (SELECT max(revision) FROM trials) FROM experiment",
        error);
    if (!row)
        return false;
    if (sqlite3_step(row) != SQLITE_ROW)
        return database_fail(experiment->db, error);
    experiment->spec_yaml = g_strdup(column_text(row, 0));
    experiment->gpu_changes = g_strdup(column_text(row, 7));
    experiment->uid = g_strdup(column_text(row, 8));
    experiment->revision = sqlite3_column_int64(row, 9);
    experiment->directory = g_strdup(column_text(row, 1));
    experiment->created = column_number(row, 2);
    experiment->elapsed_s = column_number(row, 4);
    while (experiment->state < RUN_CRASHED &&
           g_strcmp0(run_state_name(experiment->state), column_text(row, 5)) != 0)
        experiment->state++;

    if (experiment->state == RUN_RUNNING) {
        experiment->elapsed_s += fmax(experiment->driver.ran_until - column_number(row, 3), 0);
        if (!experiment->driver.is_alive)
            experiment->state = RUN_CRASHED;
    }
    experiment->note = g_strdup(experiment->state == RUN_CRASHED ? NULL : column_text(row, 6));
    if (experiment->away)
        heed_away(experiment);

    SpecSource source = {.path = experiment->folder, .text = experiment->spec_yaml};
    experiment->spec = spec_load(&source, error);
    return experiment->spec;
}

Experiment *experiment_open(const char *folder, GError **error)
{
    g_autoptr(Experiment) experiment = g_new0(Experiment, 1);
    experiment->folder = g_strdup(folder);
    experiment->name = strrchr(experiment->folder, '/') + 1;
    experiment->driver = claim_driver(folder);
    experiment->away = away_read(folder);
    if (experiment->away && experiment->away->stage == AWAY_RECALLED)
        g_clear_pointer(&experiment->away, away_free);
    experiment->cost = statement_read_cost(folder);
    experiment->db = database_open_to_read(folder, &experiment->driver, error);
    if (!experiment->db || !read_run(experiment, error))
        return NULL;
    experiment->curve_rows = database_prepare(
        experiment->db,
        "SELECT step, value FROM curves WHERE trial = ? AND objective = ? ORDER BY position",
        error);
    return experiment->curve_rows ? g_steal_pointer(&experiment) : NULL;
}

void experiment_free(Experiment *experiment)
{
    if (!experiment)
        return;
    sqlite3_finalize(experiment->curve_rows);
    sqlite3_close_v2(experiment->db);
    spec_free(experiment->spec);
    away_free(experiment->away);
    g_free(experiment->folder);
    g_free(experiment->spec_yaml);
    g_free(experiment->gpu_changes);
    g_free(experiment->uid);
    g_free(experiment->directory);
    g_free(experiment->note);
    g_free(experiment);
}

GBytes *experiment_snapshot(const Experiment *experiment, GError **error)
{
    return database_image(experiment->db, error);
}

TrialState experiment_shown_state(const Experiment *experiment, TrialState stored)
{
    return trial_state_is_active(stored) && experiment->state != RUN_RUNNING ? TRIAL_WAITING
                                                                             : stored;
}

/* The conditions that the index of states can judge by itself. */
static char *indexed_sql(const Experiment *experiment, TrialQuery query)
{
    GString *sql = g_string_new("true");
    if (query.id)
        g_string_append_printf(sql, " AND id = %u", query.id);
    if (query.after_id)
        g_string_append_printf(sql, " AND id > %u", query.after_id);
    if (query.state_mask || query.is_stored_active) {
        g_string_append(sql, " AND state IN (''");
        for (TrialState state = 0; state < TRIAL_STATE_COUNT; state++)
            if (query.is_stored_active
                    ? trial_state_is_active(state)
                    : query.state_mask & 1U << experiment_shown_state(experiment, state))
                g_string_append_printf(sql, ", '%s'", trial_state_name(state));
        g_string_append_c(sql, ')');
    }
    return g_string_free(sql, FALSE);
}

static char *trial_sql(const Experiment *experiment, TrialQuery query)
{
    g_autofree char *indexed = indexed_sql(experiment, query);
    gint64 limit = query.limit ? query.limit : G_MAXINT64;
    const char *ranking = experiment->spec->objectives[0].maximize
                              ? "state != 'done', value DESC NULLS LAST, id"
                              : "state != 'done', value ASC NULLS LAST, id";
    GString *sql = g_string_new("SELECT * FROM trials WHERE ");
    /* Chosen in the index, so that only their own rows are read. */
    if (query.best_first)
        g_string_append_printf(
            sql, "id IN (SELECT id FROM trials WHERE %s ORDER BY %s LIMIT %" G_GINT64_FORMAT ")",
            indexed, ranking, limit);
    else
        g_string_append(sql, indexed);
    /* The plus keeps SQLite from the revisions' index, when that of the states has far less to
     * read. */
    const char *revision = query.is_stored_active || query.state_mask ? "+revision" : "revision";
    if (query.until_revision)
        g_string_append_printf(sql, " AND %s BETWEEN %" G_GUINT64_FORMAT " AND %" G_GUINT64_FORMAT,
                               revision, query.after_revision + 1, query.until_revision);
    const char *order = query.best_first ? ranking : query.until_revision ? revision : "id";
    g_string_append_printf(sql, " ORDER BY %s LIMIT %" G_GINT64_FORMAT, order, limit);
    return g_string_free(sql, FALSE);
}

/* Leaves `revision` as it is if there is no such row. */
static bool find_revision(const Experiment *experiment, guint64 since, const char *direction,
                          guint skipped, guint64 *revision, GError **error)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT revision FROM trials WHERE revision > ? ORDER BY revision %s LIMIT 1 OFFSET ?",
        direction);
    g_autoptr(sqlite3_stmt) row = database_prepare(experiment->db, sql, error);
    if (!row)
        return false;
    sqlite3_bind_int64(row, 1, (gint64)since);
    sqlite3_bind_int64(row, 2, skipped);
    if (sqlite3_step(row) == SQLITE_ROW)
        *revision = sqlite3_column_int64(row, 0);
    return database_finish(row, error);
}

bool experiment_revision_after(const Experiment *experiment, guint64 since, guint count,
                               guint64 *revision, GError **error)
{
    *revision = experiment->revision;
    return find_revision(experiment, since, "ASC", count - 1, revision, error);
}

bool experiment_revision_before(const Experiment *experiment, guint count, guint64 *revision,
                                GError **error)
{
    *revision = 0;
    return find_revision(experiment, 0, "DESC", count, revision, error);
}

/* Borrows the row's strings, and reallocates the stages. False when the row makes no sense. */
static bool read_trial(const Experiment *experiment, sqlite3_stmt *row, TrialRecord *record)
{
    TrialState stored = trial_state_named(column_text(row, 1));
    record->id = sqlite3_column_int64(row, 0);
    record->state = experiment_shown_state(experiment, stored);
    record->scores[0] = column_number(row, 2);
    record->reports = sqlite3_column_int64(row, 3);
    record->attempts = sqlite3_column_int64(row, 4);
    record->failures = sqlite3_column_int64(row, 5);
    record->started = column_number(row, 6);
    record->ended = column_number(row, 7);
    record->error = (char *)column_text(row, 8);
    record->metrics = (char *)column_text(row, 10);
    record->peak_memory = sqlite3_column_int64(row, 12);
    record->peak_gpu_memory = sqlite3_column_int64(row, 13);
    record->earlier_reports = sqlite3_column_int64(row, 18);
    record->best = column_number(row, 19);
    record->gpus = (char *)column_text(row, 20);
    record->host = (char *)column_text(row, 21);
    record->earlier_attempts = (char *)column_text(row, 22);
    record->is_queued = sqlite3_column_int(row, 23);
    record->pause_at = sqlite3_column_int64(row, 15);
    record->source = sqlite3_column_int64(row, 16);
    guint width = stage_width(&experiment->spec->space);
    record->n_stages = sqlite3_column_bytes(row, 17) / (width * sizeof(double));
    record->stages = g_renew(double, record->stages, (size_t)record->n_stages *width);
    bool is_whole =
        database_column_doubles(row, 14, record->scores + 1, experiment->spec->n_objectives - 1) &&
        database_column_doubles(row, 17, record->stages, record->n_stages * width);
    if (record->state != stored) {
        trial_record_clear_scores(record);
        record->error = "interrupted";
    }

    return stored != TRIAL_STATE_COUNT && is_whole &&
           database_column_doubles(row, 9, record->point, experiment->spec->space.n_params);
}

bool experiment_each_trial(const Experiment *experiment, TrialQuery query, TrialVisitor *visit,
                           void *data, GError **error)
{
    g_autofree char *sql = trial_sql(experiment, query);
    g_autoptr(sqlite3_stmt) rows = database_prepare(experiment->db, sql, error);
    g_autofree double *point = g_new(double, experiment->spec->space.n_params);
    TrialRecord record = {.point = point};
    trial_record_clear_scores(&record);
    bool is_sound = true;
    while (is_sound && rows && sqlite3_step(rows) == SQLITE_ROW)
        if ((is_sound = read_trial(experiment, rows, &record)))
            visit(&record, column_text(rows, 11), data);
    g_free(record.stages);
    if (!is_sound)
        return fail(error, ERROR_FAILED, "%s: the row of trial %u is damaged",
                    sqlite3_db_filename(experiment->db, "main"), record.id);
    return rows && database_finish(rows, error);
}

typedef struct {
    const Space *space;
    TrialRecord *record;
} Found;

static void keep_trial_cb(const TrialRecord *record, const char *params G_GNUC_UNUSED, void *data)
{
    Found *found = data;
    found->record = trial_record_copy(record, found->space);
}

TrialRecord *experiment_trial(const Experiment *experiment, guint id, GError **error)
{
    Found found = {.space = &experiment->spec->space};
    g_assert(id > 0);
    if (!experiment_each_trial(experiment, (TrialQuery){.id = id}, keep_trial_cb, &found, error))
        g_clear_pointer(&found.record, trial_record_free);
    else if (!found.record)
        error_set(error, ERROR_MISTAKE, "%s has no trial %u; `besom trials` lists those it has",
                  experiment->name, id);
    return found.record;
}

GArray *experiment_curve(const Experiment *experiment, guint trial, guint objective, GError **error)
{
    sqlite3_stmt *rows = experiment->curve_rows;
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(double));
    sqlite3_bind_int64(rows, 1, trial);
    sqlite3_bind_int64(rows, 2, objective);
    while (sqlite3_step(rows) == SQLITE_ROW)
        g_array_append_vals(numbers, (double[]){column_number(rows, 0), column_number(rows, 1)}, 2);
    return database_finish(rows, error) ? g_steal_pointer(&numbers) : NULL;
}

Course *experiment_course(const Experiment *experiment, const Spec *spec, const TrialRecord *record,
                          GError **error)
{
    g_autoptr(Course) course = course_new(spec);
    for (guint i = 0; i < spec->n_objectives; i++) {
        g_autoptr(GArray) points = experiment_curve(experiment, record->id, i, error);
        if (!points)
            return NULL;
        course_recall(course, i, (double *)points->data, points->len / 2, i ? 0 : record->reports,
                      i ? NAN : record->best);
    }
    course_mark_stored(course);
    return g_steal_pointer(&course);
}
