/* Leaders are picked greedily by hypervolume (Ozaki et al. 2022, MOTPE). That is measured along
 * fixed rays from the reference point (Golovin and Zhang 2020), so it costs little for any number
 * of objectives.
 *
 * Each block of samples, in the order of their numbers, competes with the leaders of all before it.
 * Every such round's winners are kept, so a late result repeats only the rounds from its own on. */
#include "search/pareto.h"

#include "search/loss.h"

#include <math.h>

enum { BLOCK_SAMPLES = 32, POOL_MAX = PARETO_LEADERS_MAX + BLOCK_SAMPLES, RAYS = 64 };

/* The reference lies beyond the worst loss in the pool, but an outlier does not count as further
 * from the best than so many times the median. */
#define SPAN_MEDIANS_MAX 4
#define REFERENCE_SPANS 1.1

typedef struct {
    const Sample *samples[POOL_MAX];
    guint count;
} Pool;

typedef struct {
    Pool winners;
    guint last_number; /* of its block */
} Round;

typedef float Rays[RAYS];

struct Pareto {
    guint n_objectives;
    Rays slowness[OBJECTIVES_MAX]; /* one over each ray's part along that objective */
    GArray *rounds;
};

/* Evenly spread directions, from a Kronecker sequence. */
Pareto *pareto_new(guint n_objectives)
{
    static const double primes[OBJECTIVES_MAX] = {0, 5, 2, 3, 7, 11, 13, 17};
    Pareto *pareto = g_new(Pareto, 1);
    pareto->n_objectives = n_objectives;
    pareto->rounds = g_array_new(false, false, sizeof(Round));
    for (guint ray = 0; ray < RAYS; ray++) {
        double left = 1;
        for (guint j = 0; j < n_objectives; j++) {
            double unit = j == 0 ? (ray + 0.5) / RAYS : fmod((ray + 0.5) * sqrt(primes[j]), 1);
            guint n_later = n_objectives - 1 - j;
            double angle = n_later > 0 ? G_PI_2 * pow(unit, 1.0 / n_later) : 0;
            pareto->slowness[j][ray] = 1 / (left * cos(angle));
            left *= sin(angle);
        }
    }
    return pareto;
}

void pareto_free(Pareto *pareto)
{
    if (!pareto)
        return;
    g_array_unref(pareto->rounds);
    g_free(pareto);
}

static const Round *last_round(const Pareto *pareto)
{
    return &g_array_index(pareto->rounds, Round, pareto->rounds->len - 1);
}

void pareto_observe(Pareto *pareto, const Sample *finished)
{
    while (pareto->rounds->len > 0 && last_round(pareto)->last_number >= finished->number)
        g_array_set_size(pareto->rounds, pareto->rounds->len - 1);
}

/* How far each sample lies inside the reference on one objective, in spans. */
static void measure_depths(const Pool *pool, guint objective, float *depths)
{
    double sorted[POOL_MAX];
    for (guint k = 0; k < pool->count; k++)
        sorted[k] = pool->samples[k]->losses[objective] / 2; /* so that differences are finite */
    double median = loss_typical(sorted, pool->count);
    double span =
        fmin(sorted[pool->count - 1] - sorted[0], SPAN_MEDIANS_MAX * (median - sorted[0]));
    for (guint k = 0; k < pool->count; k++) {
        double excess = pool->samples[k]->losses[objective] / 2 - sorted[0];
        depths[k] = fmax(REFERENCE_SPANS - (excess > 0 ? excess / span : 0), 0);
    }
}

/* The volume that each sample beats round each ray. */
static void measure_volumes(const Pareto *pareto, const Pool *pool, Rays *volumes)
{
    float depths[OBJECTIVES_MAX][POOL_MAX];
    for (guint j = 0; j < pareto->n_objectives; j++)
        measure_depths(pool, j, depths[j]);
    for (guint k = 0; k < pool->count; k++) {
        Rays reach;
        for (guint ray = 0; ray < RAYS; ray++) {
            reach[ray] = INFINITY;
            volumes[k][ray] = 1;
        }
        for (guint j = 0; j < pareto->n_objectives; j++)
            for (guint ray = 0; ray < RAYS; ray++)
                reach[ray] = MIN(reach[ray], depths[j][k] * pareto->slowness[j][ray]);
        for (guint j = 0; j < pareto->n_objectives; j++)
            for (guint ray = 0; ray < RAYS; ray++)
                volumes[k][ray] *= reach[ray];
    }
}

static float gain_of(const Rays volumes, const Rays covered)
{
    float gain = 0;
#pragma omp simd reduction(+ : gain)
    for (guint ray = 0; ray < RAYS; ray++)
        gain += MAX(volumes[ray] - covered[ray], 0);
    return gain;
}

/* Adds the front of the samples that are not yet `taken`. A tie goes to the later one. */
static void pick_front(const Pool *pool, Rays *volumes, bool *taken, guint count, Pool *winners)
{
    Rays covered = {0};
    float gains[POOL_MAX]; /* they only fall, so most need not be worked out again */
    for (guint k = 0; k < pool->count; k++)
        gains[k] = taken[k] ? 0 : INFINITY;
    while (winners->count < count) {
        guint best = 0;
        float most = G_MINFLOAT;
        for (guint k = 0; k < pool->count; k++) {
            if (gains[k] >= most)
                gains[k] = gain_of(volumes[k], covered);
            if (gains[k] >= most)
                most = gains[best = k];
        }
        if (gains[best] < most)
            return;
        taken[best] = true;
        winners->samples[winners->count++] = pool->samples[best];
        for (guint ray = 0; ray < RAYS; ray++)
            covered[ray] = MAX(covered[ray], volumes[best][ray]);
    }
}

/* Between the last round's winners and the samples after its block, up to a block of them. */
static Pool compete(const Pareto *pareto, const GPtrArray *samples, guint count)
{
    Pool pool = pareto->rounds->len > 0 ? last_round(pareto)->winners : (Pool){0}, winners = {0};
    guint start = pareto->rounds->len * BLOCK_SAMPLES;
    for (guint i = start; i < MIN(start + BLOCK_SAMPLES, samples->len); i++)
        if (((Sample *)samples->pdata[i])->losses)
            pool.samples[pool.count++] = samples->pdata[i];
    if (pool.count == 0)
        return winners;

    Rays volumes[POOL_MAX];
    bool taken[POOL_MAX] = {0};
    measure_volumes(pareto, &pool, volumes);
    for (guint front = 0; front < count && winners.count < count; front++)
        pick_front(&pool, volumes, taken, count, &winners);
    return winners;
}

guint pareto_leaders(Pareto *pareto, const History *history, guint count, const Sample **leaders)
{
    const GPtrArray *samples = history->samples;
    while ((pareto->rounds->len + 1) * BLOCK_SAMPLES <= samples->len) {
        const Sample *last = samples->pdata[(pareto->rounds->len + 1) * BLOCK_SAMPLES - 1];
        Round round = {compete(pareto, samples, PARETO_LEADERS_MAX), last->number};
        g_array_append_val(pareto->rounds, round);
    }
    Pool winners = compete(pareto, samples, MIN(count, PARETO_LEADERS_MAX));
    for (guint k = 0; k < winners.count; k++)
        leaders[k] = winners.samples[k];
    return winners.count;
}
