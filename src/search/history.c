#include "search/history.h"

#include "search/rng.h"

#include <stdlib.h>
#include <string.h>

static guint point_hash(gconstpointer key)
{
    const Sample *sample = key;
    guint64 hash = 0;
    for (guint i = 0; i < sample->n_values; i++) {
        guint64 bits;
        memcpy(&bits, &sample->point[i], sizeof bits);
        hash = rng_mix(hash + bits);
    }
    return (guint)hash;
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

static void sample_set_point(Sample *sample, const double *point)
{
    /* Points are compared by their bits, and adding 0 turns -0 into 0. */
    for (guint i = 0; i < sample->n_values; i++)
        sample->point[i] = point[i] + 0.0;
}

void history_init(History *history, const Space *space)
{
    *history = (History){
        .space = space,
        .samples = g_ptr_array_new_with_free_func(g_free),
        .seen = g_hash_table_new(point_hash, point_equal),
        .probe = sample_new(space, 0),
    };
}

void history_clear(History *history)
{
    g_hash_table_unref(history->seen);
    g_ptr_array_unref(history->samples);
    g_free(history->probe);
}

bool history_admits(const History *history, const double *point)
{
    sample_set_point(history->probe, point);
    return !g_hash_table_contains(history->seen, history->probe);
}

void history_add(History *history, guint trial, const double *point)
{
    GPtrArray *samples = history->samples;
    const Sample *last = samples->len > 0 ? samples->pdata[samples->len - 1] : NULL;
    g_assert(!last || last->number < trial);

    Sample *sample = sample_new(history->space, trial);
    sample_set_point(sample, point);
    g_ptr_array_add(samples, sample);
    g_hash_table_add(history->seen, sample);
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
