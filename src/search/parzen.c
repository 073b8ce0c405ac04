/* The inner loops run across lanes, so they vectorise with no sum to reorder.
 *
 * Kernels are not rescaled for the mass that falls outside the cube. Two densities lose alike at an
 * edge, and only their ratio is used. */
#include "search/parzen.h"

#include "search/vectorised.h"

/* A draw starts up to this share of the way to a second centre, which averages their luck. */
#define BLEND_MAX 0.7
/* On so many ordered axes, on average, it may land anywhere. */
#define LEAPS_PER_DRAW 0.3

/* expf is slow where it underflows. */
#define EXPONENT_MIN (-80.0F)

/* Minus the log of a kernel on one axis is min(slope * distance^2, cap) - log_peak. */
typedef struct {
    float slope, cap, log_peak;
} Shape;

static Shape shape_of(const ParzenAxis *axis)
{
    double width = axis->width;
    if (axis->ordered)
        return (Shape){0.5 / (width * width), INFINITY, -log(width * sqrt(2 * G_PI))};
    double peak = (1 - width) * axis->count + width;
    return (Shape){G_MAXFLOAT, log(peak / width), log(peak)};
}

void parzen_empty(Parzen *parzen)
{
    parzen->n_kernels = 0;
    parzen->total_weight = 0;
}

void parzen_add(Parzen *parzen, const float *centre, double weight)
{
    g_assert(parzen->n_kernels < PARZEN_KERNELS_MAX);
    parzen->centres[parzen->n_kernels] = centre;
    parzen->weights[parzen->n_kernels++] = weight;
    parzen->total_weight += weight;
}

static const float *draw_centre(const Parzen *parzen, Rng *rng)
{
    guint kernel = 0;
    double rest = rng_unit(rng) * parzen->total_weight;
    while (kernel + 1 < parzen->n_kernels && rest >= parzen->weights[kernel])
        rest -= parzen->weights[kernel++];
    return parzen->centres[kernel];
}

void parzen_draw(const Parzen *parzen, Rng *rng, Lanes *points, guint lane)
{
    const float *centre = draw_centre(parzen, rng), *mate = draw_centre(parzen, rng);
    double blend = BLEND_MAX * rng_unit(rng);
    for (guint a = 0; a < parzen->n_axes; a++) {
        const ParzenAxis *axis = &parzen->axes[a];
        double unit = centre[a];
        double anew_chance = axis->ordered ? LEAPS_PER_DRAW / parzen->n_axes : axis->width;
        if (isnan(unit) || rng_unit(rng) < anew_chance) {
            unit = rng_unit(rng);
        } else if (axis->ordered) {
            unit += isnan(mate[a]) ? 0 : blend * (mate[a] - unit);
            unit = fabs(1 - fabs(1 - fabs(unit + axis->width * rng_bell(rng)))); /* mirrored */
        }
        points[a][lane] = unit;
    }
}

double parzen_variance(const Parzen *parzen, guint axis)
{
    double sum = 0, squares = 0, count = 0;
    for (guint k = 0; k < parzen->n_kernels; k++) {
        double unit = parzen->centres[k][axis];
        if (isnan(unit))
            continue;
        sum += unit;
        squares += unit * unit;
        count++;
    }
    return count > 0 ? fmax(squares / count - pow(sum / count, 2), 0) : 0;
}

VECTORISED static void subtract_distances(const Parzen *parzen, guint axis, Shape shape,
                                          const float *units, Lanes *terms)
{
    for (guint k = 0; k < parzen->n_kernels; k++) {
        float centre = parzen->centres[k][axis];
#pragma omp simd
        for (guint lane = 0; lane < PARZEN_LANES; lane++) {
            float distance = units[lane] - centre;
            float cost = MIN(shape.slope * distance * distance, shape.cap);
            terms[k][lane] -= isnan(distance) ? shape.log_peak : cost;
        }
    }
}

/* The log of (exp(prior) + the weighted sum of exp(terms)), with the largest taken out first. */
VECTORISED static void log_sum_exp(const Parzen *parzen, Lanes *terms, float prior, Lanes logs)
{
    Lanes top, sums = {0};
    for (guint lane = 0; lane < PARZEN_LANES; lane++)
        top[lane] = prior;
    for (guint k = 0; k < parzen->n_kernels; k++)
#pragma omp simd
        for (guint lane = 0; lane < PARZEN_LANES; lane++)
            top[lane] = MAX(top[lane], terms[k][lane]);
    for (guint k = 0; k < parzen->n_kernels; k++)
#pragma omp simd
        for (guint lane = 0; lane < PARZEN_LANES; lane++)
            terms[k][lane] = MAX(terms[k][lane] - top[lane], EXPONENT_MIN);
    /* In one loop with the clamp, GCC would call expf first and select afterwards. */
    for (guint k = 0; k < parzen->n_kernels; k++)
        for (guint lane = 0; lane < PARZEN_LANES; lane++)
            sums[lane] += parzen->weights[k] * expf(terms[k][lane]);
    for (guint lane = 0; lane < PARZEN_LANES; lane++)
        logs[lane] = top[lane] + logf(sums[lane] + expf(prior - top[lane]));
}

void parzen_score(const Parzen *parzen, Lanes *points, Lanes scores)
{
    Lanes terms[PARZEN_KERNELS_MAX] = {0};
    double log_peak = 0;
    for (guint a = 0; a < parzen->n_axes; a++) {
        Shape shape = shape_of(&parzen->axes[a]);
        subtract_distances(parzen, a, shape, points[a], terms);
        log_peak += shape.log_peak;
    }
    double prior_weight = parzen->total_weight / parzen->n_kernels;
    log_sum_exp(parzen, terms, log(prior_weight) - log_peak, scores);
    for (guint lane = 0; lane < PARZEN_LANES; lane++)
        scores[lane] += log_peak - log(parzen->total_weight + prior_weight);
}
