#include "trial/retention.h"

#include "trial/standings.h"

#include <string.h>

struct Retention {
    const Spec *spec;
    Standings *standings;
    GSequence *best; /* PointResult, best first. Those of pruned trials are not `is_scored`. */
    GArray *front;   /* PointResult; empty with one objective */
    GArray *spared;  /* the points that are on the front, and not among the best */
};

Retention *retention_new(const Spec *spec)
{
    Retention retention = {spec, standings_new(spec), g_sequence_new(g_free),
                           g_array_new(FALSE, FALSE, sizeof(PointResult)),
                           g_array_new(FALSE, FALSE, sizeof(guint))};
    return g_memdup2(&retention, sizeof retention);
}

void retention_free(Retention *retention)
{
    if (!retention)
        return;
    standings_free(retention->standings);
    g_sequence_free(retention->best);
    g_array_unref(retention->front);
    g_array_unref(retention->spared);
    g_free(retention);
}

static int compare_merit(const void *left, const void *right, void *spec)
{
    const PointResult *a = left, *b = right;
    return a->is_scored != b->is_scored ? b->is_scored - a->is_scored : results_compare(a, b, spec);
}

static bool is_on_front(const Retention *retention, guint point)
{
    for (guint i = 0; i < retention->front->len; i++)
        if (g_array_index(retention->front, PointResult, i).point == point)
            return true;
    return false;
}

static void let_go(const Spec *spec, guint point, GArray *unneeded)
{
    for (guint id = point_first_trial(spec, point); id < point_first_trial(spec, point + 1); id++)
        g_array_append_val(unneeded, id);
}

static void rank(Retention *retention, const PointResult *result)
{
    const Spec *spec = retention->spec;
    g_sequence_insert_sorted(retention->best, g_memdup2(result, sizeof *result), compare_merit,
                             (Spec *)spec);
    if (g_sequence_get_length(retention->best) > spec->keep_checkpoints) {
        GSequenceIter *worst = g_sequence_iter_prev(g_sequence_get_end_iter(retention->best));
        g_array_append_val(retention->spared, ((PointResult *)g_sequence_get(worst))->point);
        g_sequence_remove(worst);
    }
    if (result->is_scored && spec->n_objectives > 1 && spec->keep_checkpoints > 0) {
        g_array_append_vals(retention->front, result, 1);
        results_keep_front(spec, retention->front);
    }
}

void retention_add(Retention *retention, const TrialRecord *record, GArray *unneeded)
{
    const Spec *spec = retention->spec;
    /* A member that was cut short may still go on, or have a clone to serve. */
    bool is_needed =
        spec->search == SEARCH_PBT && record->state != TRIAL_DONE && record->state != TRIAL_FAILED;
    PointResult result;
    if (spec->keep_checkpoints < 0 || is_needed ||
        !standings_add(retention->standings, record, &result))
        return;
    if (record->state == TRIAL_PRUNED)
        memcpy(result.scores, record->scores, sizeof result.scores);
    if (result.is_scored || record->state == TRIAL_PRUNED)
        rank(retention, &result);
    else
        let_go(spec, result.point, unneeded);

    for (guint i = retention->spared->len; i-- > 0;) {
        guint point = g_array_index(retention->spared, guint, i);
        if (is_on_front(retention, point))
            continue;
        let_go(spec, point, unneeded);
        g_array_remove_index_fast(retention->spared, i);
    }
}
