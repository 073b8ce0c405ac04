/* What an experiment's trials add up to. Declared in reader.h. */
#include "store/reader.h"

#include "store/database.h"

#include <math.h>
#include <string.h>

enum { SIFTED_MIN = 16 };

typedef struct {
    Standings *standings;
    Results *results;
    guint n_params;
} Gathering;

static void gather_cb(const TrialRecord *record, const char *json G_GNUC_UNUSED, void *data)
{
    Gathering *gathering = data;
    PointResult result;
    if (!standings_add(gathering->standings, record, &result) || !result.is_scored)
        return;
    g_array_append_val(gathering->results->scored, result);
    g_array_append_vals(gathering->results->points, record->point, gathering->n_params);
}

bool experiment_results(const Experiment *experiment, Results *results, GError **error)
{
    *results = (Results){g_array_new(FALSE, FALSE, sizeof(PointResult)),
                         g_array_new(FALSE, FALSE, sizeof(double))};
    g_autoptr(Standings) standings = standings_new(experiment->spec);
    Gathering gathering = {standings, results, experiment->spec->space.n_params};
    bool is_read = experiment_each_trial(experiment, (TrialQuery){0}, gather_cb, &gathering, error);
    database_run(experiment->db, "ROLLBACK", NULL);
    return is_read;
}

void results_clear(Results *results)
{
    g_clear_pointer(&results->scored, g_array_unref);
    g_clear_pointer(&results->points, g_array_unref);
}

typedef struct {
    const Spec *spec;
    Standings *standings;
    GArray *results;
    guint n_sifted; /* the front's size when it was last worked out */
} Sifting;

/* Those that are beaten go every so often, so memory follows the front and not the run. */
static void sift(Sifting *sifting, const PointResult *result)
{
    if (g_array_append_vals(sifting->results, result, 1)->len < 2 * sifting->n_sifted + SIFTED_MIN)
        return;
    results_keep_front(sifting->spec, sifting->results);
    sifting->n_sifted = sifting->results->len;
}

static void sift_scored_cb(const TrialRecord *record, const char *json G_GNUC_UNUSED, void *data)
{
    Sifting *sifting = data;
    PointResult result;
    if (standings_add(sifting->standings, record, &result) && result.is_scored)
        sift(sifting, &result);
}

static void sift_pruned_cb(const TrialRecord *record, const char *json G_GNUC_UNUSED, void *sifting)
{
    PointResult result = {.point = record->id, .is_scored = true};
    memcpy(result.scores, record->scores, sizeof result.scores);
    sift(sifting, &result);
}

static GArray *scan_front(const Experiment *experiment, GError **error)
{
    g_autoptr(Standings) standings = standings_new(experiment->spec);
    g_autoptr(GArray) front = g_array_new(FALSE, FALSE, sizeof(PointResult));
    Sifting sifting = {experiment->spec, standings, front, 0};
    TrialQuery pruned = {.state_mask = 1U << TRIAL_PRUNED};
    if (!experiment_each_trial(experiment, (TrialQuery){0}, sift_scored_cb, &sifting, error) ||
        (front->len == 0 &&
         !experiment_each_trial(experiment, pruned, sift_pruned_cb, &sifting, error)))
        return NULL;
    results_keep_front(experiment->spec, front);
    return g_steal_pointer(&front);
}

GArray *experiment_front(const Experiment *experiment, const Tally *tally, GError **error)
{
    if (experiment->spec->n_objectives > 1)
        return scan_front(experiment, error);
    GArray *front = g_array_new(FALSE, FALSE, sizeof(PointResult));
    return g_array_append_vals(front, &tally->best, tally->best.is_scored);
}

static bool find_best(const Experiment *experiment, guint best_trial, PointResult *best,
                      GError **error)
{
    if (experiment->spec->repeats > 1) {
        g_autoptr(GArray) front = scan_front(experiment, error);
        if (front && front->len > 0)
            *best = g_array_index(front, PointResult, 0);
        return front;
    }
    g_autoptr(TrialRecord) record = experiment_trial(experiment, best_trial, error);
    if (!record)
        return false;
    *best = (PointResult){.point = best_trial, .is_scored = true};
    memcpy(best->scores, record->scores, sizeof best->scores);
    return true;
}

bool experiment_tally(const Experiment *experiment, Tally *tally, GError **error)
{
    *tally = (Tally){0};
    guint best_trial = 0;
    /* With one min or max in a query, SQLite takes `id` from the first row that has that value. */
    g_autofree char *sql =
        g_strdup_printf("SELECT count(*), %s(value), id FROM trials WHERE state = ?",
                        experiment->spec->objectives[0].maximize ? "max" : "min");
    g_autoptr(sqlite3_stmt) query = database_prepare(experiment->db, sql, error);
    for (TrialState state = 0; query && state < TRIAL_STATE_COUNT; state++) {
        sqlite3_bind_text(query, 1, trial_state_name(state), -1, SQLITE_STATIC);
        guint count = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
        tally->counts[experiment_shown_state(experiment, state)] += count;
        tally->spent += trial_state_is_spent(state) ? count : 0;
        if (count && (state == TRIAL_DONE || (state == TRIAL_PRUNED && !best_trial)))
            best_trial = sqlite3_column_int64(query, 2);
        if (!database_finish(query, error))
            return false;
    }
    return query && (!best_trial || find_best(experiment, best_trial, &tally->best, error));
}

TrialRecord *experiment_result_trial(const Experiment *experiment, const PointResult *result,
                                     GError **error)
{
    TrialRecord *record =
        experiment_trial(experiment, point_first_trial(experiment->spec, result->point), error);
    if (record)
        memcpy(record->scores, result->scores, sizeof record->scores);
    return record;
}

GPtrArray *experiment_lessons(const Experiment *experiment, GError **error)
{
    const Spec *spec = experiment->spec;
    g_autoptr(GPtrArray) lessons = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(sqlite3_stmt) rows = database_prepare(
        experiment->db, "SELECT kind, scores, point FROM lessons ORDER BY rowid", error);
    while (rows && sqlite3_step(rows) == SQLITE_ROW) {
        Lesson *lesson = lesson_new(&spec->space);
        g_ptr_array_add(lessons, lesson);
        lesson->kind = sqlite3_column_int(rows, 0);
        if (!database_column_doubles(rows, 1, lesson->scores, spec->n_objectives) ||
            !database_column_doubles(rows, 2, lesson->point, spec->space.n_params)) {
            error_set(error, ERROR_FAILED, "%s: a lesson is damaged", experiment->folder);
            return NULL;
        }
    }
    return rows && database_finish(rows, error) ? g_steal_pointer(&lessons) : NULL;
}
