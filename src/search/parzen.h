/* A density on the unit cube: a uniform prior, plus one joint kernel for each of some points.
 * Private to search/.
 *
 * A coordinate may be NAN. A kernel is uniform along such an axis, and a point is scored without
 * it. */
#pragma once

#include "search/rng.h"

#include <stdbool.h>

enum {
    PARZEN_KERNELS_MAX = 192,
    PARZEN_LANES = 32, /* how many points are scored at once */
};

/* One coordinate of each of those points. */
typedef float Lanes[PARZEN_LANES];

typedef struct {
    double count; /* of its values; may be INFINITY */
    bool ordered;
    /* Ordered: the kernels' standard deviation. Else their chance of picking a value anew. */
    double width;
} ParzenAxis;

typedef struct {
    ParzenAxis *axes;
    guint n_axes;
    guint n_kernels;
    const float *centres[PARZEN_KERNELS_MAX]; /* [kernel][axis] */
    float weights[PARZEN_KERNELS_MAX];        /* on any scale */
    double total_weight;
} Parzen;

void parzen_empty(Parzen *parzen);
/* `centre` is borrowed. */
void parzen_add(Parzen *parzen, const float *centre, double weight);
/* Draws near the centres, into that lane of `points`: [axis][lane]. */
void parzen_draw(const Parzen *parzen, Rng *rng, Lanes *points, guint lane);
/* Of the centres along an axis. */
double parzen_variance(const Parzen *parzen, guint axis);
/* The log of the density at each of `points`. */
void parzen_score(const Parzen *parzen, Lanes *points, Lanes scores);
