#include "trial/standings.h"

#include <math.h>
#include <string.h>

struct Standings {
    const Spec *spec;
    GHashTable *open; /* point to Repeats */
};

typedef struct {
    bool is_over;
    double scores[OBJECTIVES_MAX];
} Repeat;

typedef struct {
    guint n_over, n_done;
    Repeat each[]; /* in order of id, so the sum does not depend on who was first */
} Repeats;

guint point_of_trial(const Spec *spec, guint trial)
{
    return (trial + spec->repeats - 1) / spec->repeats;
}

guint point_first_trial(const Spec *spec, guint point)
{
    return (point - 1) * spec->repeats + 1;
}

Standings *standings_new(const Spec *spec)
{
    Standings standings = {spec, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&standings, sizeof standings);
}

void standings_free(Standings *standings)
{
    if (!standings)
        return;
    g_hash_table_unref(standings->open);
    g_free(standings);
}

static double mean_of(const Repeats *repeats, guint objective)
{
    /* Wide, so that huge scores do not overflow and equal ones stay as they are. */
    long double sum = 0;
    for (guint i = 0; i < repeats->n_over; i++)
        sum += repeats->each[i].scores[objective];
    return (double)(sum / repeats->n_over);
}

bool standings_add(Standings *standings, const TrialRecord *record, PointResult *result)
{
    const Spec *spec = standings->spec;
    if (!trial_record_is_final(record))
        return false;
    guint point = point_of_trial(spec, record->id);
    Repeats *repeats = g_hash_table_lookup(standings->open, GUINT_TO_POINTER(point));
    if (!repeats) {
        repeats = g_malloc0(sizeof *repeats + spec->repeats * sizeof *repeats->each);
        g_hash_table_insert(standings->open, GUINT_TO_POINTER(point), repeats);
    }
    Repeat *repeat = &repeats->each[record->id - point_first_trial(spec, point)];
    memcpy(repeat->scores, record->scores, sizeof record->scores);
    repeats->n_over += !repeat->is_over;
    repeat->is_over = true;
    repeats->n_done += record->state == TRIAL_DONE;
    if (repeats->n_over < spec->repeats)
        return false;

    *result = (PointResult){.point = point, .is_scored = repeats->n_done == spec->repeats};
    for (guint i = 0; i < OBJECTIVES_MAX; i++)
        result->scores[i] = result->is_scored && i < spec->n_objectives ? mean_of(repeats, i) : NAN;
    /* The repeats that are done may yet be joined by the others, run again. */
    if (result->is_scored || repeats->n_done == 0)
        g_hash_table_remove(standings->open, GUINT_TO_POINTER(point));
    return true;
}

void standings_reopen(Standings *standings, guint trial)
{
    guint point = point_of_trial(standings->spec, trial);
    Repeats *repeats = g_hash_table_lookup(standings->open, GUINT_TO_POINTER(point));
    if (!repeats)
        return;
    Repeat *repeat = &repeats->each[trial - point_first_trial(standings->spec, point)];
    repeats->n_over -= repeat->is_over;
    repeat->is_over = false;
}

int results_compare(const void *left, const void *right, void *data)
{
    const Spec *spec = data;
    const PointResult *a = left, *b = right;
    for (guint i = 0; i < spec->n_objectives; i++)
        if (a->scores[i] != b->scores[i])
            return score_beats(&spec->objectives[i], a->scores[i], b->scores[i]) ? -1 : 1;
    return a->point < b->point ? -1 : 1;
}

bool results_cover(const Spec *spec, const PointResult *result, const PointResult *other)
{
    for (guint i = 0; i < spec->n_objectives; i++)
        if (score_beats(&spec->objectives[i], other->scores[i], result->scores[i]))
            return false;
    return results_compare(result, other, (Spec *)spec) < 0;
}

/* Once sorted, a result can be beaten only by an earlier one; with two objectives, only if the
 * last one kept beats it. */
void results_keep_front(const Spec *spec, GArray *results)
{
    g_array_sort_with_data(results, results_compare, (Spec *)spec);
    PointResult *all = (PointResult *)results->data;
    guint kept = 0;
    for (guint i = 0; i < results->len; i++) {
        guint first_rival = spec->n_objectives <= 2 && kept > 0 ? kept - 1 : 0;
        bool is_beaten = false;
        for (guint rival = kept; rival > first_rival && !is_beaten; rival--)
            is_beaten = results_cover(spec, &all[rival - 1], &all[i]);
        if (!is_beaten)
            all[kept++] = all[i];
    }
    g_array_set_size(results, kept);
}

Lesson *lesson_new(const Space *space)
{
    return g_malloc0(sizeof(Lesson) + space->n_params * sizeof(double));
}
