#include "search/history.h"

#include "search/rng.h"
#include "spec/conditions.h"

#include <stdlib.h>
#include <string.h>

static guint64 sample_hash(const Sample *sample)
{
    guint64 hash = 0;
    for (guint i = 0; i < sample->n_values; i++) {
        guint64 bits;
        memcpy(&bits, &sample->point[i], sizeof bits);
        hash = rng_mix(hash + bits);
    }
    return hash;
}

static guint point_hash(gconstpointer key)
{
    return (guint)sample_hash(key);
}

static gboolean point_equal(gconstpointer a, gconstpointer b)
{
    const Sample *left = a, *right = b;
    return memcmp(left->point, right->point, left->n_values * sizeof(double)) == 0;
}

static Sample *sample_new(const Space *space, guint trial)
{
    Sample *sample = g_malloc(sizeof *sample + space->n_params * sizeof(double));
    *sample = (Sample){.number = trial, .n_values = space->n_params, .loss = NAN};
    return sample;
}

static void sample_free(void *sample)
{
    g_free(((Sample *)sample)->losses);
    g_free(sample);
}

static void sample_set_point(Sample *sample, const double *point)
{
    /* Points are compared by their bits: there are many NANs, and adding 0 turns -0 into 0. */
    for (guint i = 0; i < sample->n_values; i++)
        sample->point[i] = isnan(point[i]) ? NAN : point[i] + 0.0;
}

void history_init(History *history, const Spec *spec)
{
    *history = (History){
        .spec = spec,
        .space = &spec->space,
        .has_conditions = conditions_exist(spec),
        .samples = g_ptr_array_new_with_free_func(sample_free),
        .seen = g_hash_table_new(point_hash, point_equal),
        .judged = sample_new(&spec->space, 0),
    };
    tally_init(&history->skipped);
}

void history_clear(History *history)
{
    g_hash_table_unref(history->seen);
    g_ptr_array_unref(history->samples);
    g_free(history->judged);
    tally_clear(&history->skipped);
}

bool history_has_rules(const History *history)
{
    return history->has_conditions || history->filter;
}

Verdict history_judge(History *history, const double *point)
{
    Sample *judged = history->judged;
    sample_set_point(judged, point);
    if (history->has_conditions) {
        conditions_settle(history->spec, judged->point);
        if (!conditions_allow(history->spec, judged->point))
            return VERDICT_FORBIDDEN;
        sample_set_point(judged, judged->point);
    }
    if (history->filter && !history->filter(judged->point, history->filter_data))
        return VERDICT_UNFIT;
    return g_hash_table_contains(history->seen, judged) ? VERDICT_TRIED : VERDICT_LAWFUL;
}

Verdict history_choose(History *history, const double *point)
{
    Verdict verdict = history_judge(history, point);
    if (verdict == VERDICT_UNFIT)
        tally_add(&history->skipped, sample_hash(history->judged));
    return verdict;
}

guint history_last_number(const History *history)
{
    const GPtrArray *samples = history->samples;
    return samples->len > 0 ? ((const Sample *)samples->pdata[samples->len - 1])->number : 0;
}

void history_add(History *history, guint trial, const double *point)
{
    g_assert(history_last_number(history) < trial);
    Sample *sample = sample_new(history->space, trial);
    sample_set_point(sample, point);
    g_ptr_array_add(history->samples, sample);
    g_hash_table_add(history->seen, sample);
}

void history_remove_last(History *history)
{
    GPtrArray *samples = history->samples;
    g_hash_table_remove(history->seen, samples->pdata[samples->len - 1]);
    g_ptr_array_remove_index(samples, samples->len - 1);
}

Sample *history_add_lesson(History *history, const double *point, bool is_tried)
{
    g_assert(history->n_lessons == history->samples->len);
    Sample *sample = sample_new(history->space, 0);
    sample_set_point(sample, point);
    for (guint i = 0; i < sample->n_values; i++) {
        const Param *param = &history->space->params[i];
        if (!param_is_range(param) || !(point[i] < param->low || point[i] > param->high))
            continue;
        sample->point[i] = param_from_unit(param, point[i] > param->high);
        double gap = param_gap(param, sample->point[i], point[i]);
        /* A log scale has no place for 0 or less. */
        sample->beyond = hypot(sample->beyond, isfinite(gap) ? gap : 1);
    }
    g_ptr_array_add(history->samples, sample);
    history->n_lessons++;
    if (is_tried)
        g_hash_table_add(history->seen, sample);
    return sample;
}

static int compare_number(const void *key, const void *element)
{
    guint trial = *(const guint *)key, number = (*(Sample *const *)element)->number;
    return (trial > number) - (trial < number);
}

Sample *history_find(const History *history, guint trial)
{
    const GPtrArray *samples = history->samples;
    Sample **found = bsearch(&trial, samples->pdata, samples->len, sizeof *found, compare_number);
    g_assert(found);
    return *found;
}
