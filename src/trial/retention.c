#include "trial/retention.h"

#include "trial/standings.h"

#include <string.h>

typedef struct {
    PointResult result;
    bool is_among_best;
} Leader;

struct Retention {
    const Spec *spec;
    Standings *standings;
    GSequence *best; /* PointResult, best first. Those of pruned trials are not `is_scored`. */
    GArray *front;   /* Leader; empty with one objective */
    GArray *early_failures; /* points that `resume` would run again; NULL once there is a result */
    GHashTable *reopened;   /* trial to the number of the attempt that it then had next */
};

Retention *retention_new(const Spec *spec)
{
    Retention retention = {spec,
                           standings_new(spec),
                           g_sequence_new(g_free),
                           g_array_new(FALSE, FALSE, sizeof(Leader)),
                           g_array_new(FALSE, FALSE, sizeof(guint)),
                           g_hash_table_new(NULL, NULL)};
    return g_memdup2(&retention, sizeof retention);
}

void retention_free(Retention *retention)
{
    if (!retention)
        return;
    standings_free(retention->standings);
    g_sequence_free(retention->best);
    g_array_unref(retention->front);
    g_clear_pointer(&retention->early_failures, g_array_unref);
    g_hash_table_unref(retention->reopened);
    g_free(retention);
}

static int compare_merit(const void *left, const void *right, void *spec)
{
    const PointResult *a = left, *b = right;
    return a->is_scored != b->is_scored ? b->is_scored - a->is_scored : results_compare(a, b, spec);
}

static void let_go(const Spec *spec, guint point, GArray *unneeded)
{
    for (guint id = point_first_trial(spec, point); id < point_first_trial(spec, point + 1); id++)
        g_array_append_val(unneeded, id);
}

static void join_front(Retention *retention, const PointResult *result, GArray *unneeded)
{
    const Spec *spec = retention->spec;
    GArray *front = retention->front;
    for (guint i = front->len; i-- > 0;) {
        const Leader *leader = &g_array_index(front, Leader, i);
        if (results_cover(spec, &leader->result, result))
            return;
        if (!results_cover(spec, result, &leader->result))
            continue;
        if (!leader->is_among_best)
            let_go(spec, leader->result.point, unneeded);
        g_array_remove_index_fast(front, i);
    }
    g_array_append_vals(front, &(Leader){*result, true}, 1);
}

static void drop_worst(Retention *retention, GArray *unneeded)
{
    GSequenceIter *worst = g_sequence_iter_prev(g_sequence_get_end_iter(retention->best));
    guint point = ((PointResult *)g_sequence_get(worst))->point;
    g_sequence_remove(worst);
    for (guint i = 0; i < retention->front->len; i++) {
        Leader *leader = &g_array_index(retention->front, Leader, i);
        if (leader->result.point == point) {
            leader->is_among_best = false;
            return;
        }
    }
    let_go(retention->spec, point, unneeded);
}

static void rank(Retention *retention, const PointResult *result, GArray *unneeded)
{
    const Spec *spec = retention->spec;
    g_autoptr(GArray) failures = g_steal_pointer(&retention->early_failures);
    for (guint i = 0; failures && i < failures->len; i++)
        let_go(spec, g_array_index(failures, guint, i), unneeded);
    if (result->is_scored && spec->n_objectives > 1 && spec->keep_checkpoints > 0)
        join_front(retention, result, unneeded);
    g_sequence_insert_sorted(retention->best, g_memdup2(result, sizeof *result), compare_merit,
                             (Spec *)spec);
    if (g_sequence_get_length(retention->best) > spec->keep_checkpoints)
        drop_worst(retention, unneeded);
}

void retention_reopen(Retention *retention, const TrialRecord *record)
{
    g_hash_table_insert(retention->reopened, GUINT_TO_POINTER(record->id),
                        GUINT_TO_POINTER(record->attempts + 1));
    standings_reopen(retention->standings, record->id);
    GArray *failures = retention->early_failures;
    for (guint i = failures ? failures->len : 0; i-- > 0;)
        if (g_array_index(failures, guint, i) == point_of_trial(retention->spec, record->id))
            g_array_remove_index_fast(failures, i);
}

static bool is_outdated(const Retention *retention, const TrialRecord *record)
{
    return record->attempts <
           GPOINTER_TO_UINT(g_hash_table_lookup(retention->reopened, GUINT_TO_POINTER(record->id)));
}

void retention_add(Retention *retention, const TrialRecord *record, GArray *unneeded)
{
    const Spec *spec = retention->spec;
    /* A member that was cut short may still go on, or have a clone to serve. */
    bool is_needed =
        spec->search == SEARCH_PBT && record->state != TRIAL_DONE && record->state != TRIAL_FAILED;
    PointResult result;
    if (spec->keep_checkpoints < 0 || is_needed || is_outdated(retention, record) ||
        !standings_add(retention->standings, record, &result))
        return;
    if (record->state == TRIAL_PRUNED)
        memcpy(result.scores, record->scores, sizeof result.scores);
    if (result.is_scored || record->state == TRIAL_PRUNED)
        rank(retention, &result, unneeded);
    else if (retention->early_failures)
        g_array_append_val(retention->early_failures, result.point);
    else
        let_go(spec, result.point, unneeded);
}
