/* The normal distribution that CMA-ES adapts: mean + sigma * shape, where shape ~ N(0, C).
 * Private to search/. */
#pragma once

#include "search/rng.h"

#include <stdbool.h>

/* With more axes C is diagonal, which costs and learns in linear time (Ros and Hansen 2008). */
enum { GAUSSIAN_FULL_AXES_MAX = 64 };

typedef struct {
    guint n_axes;
    guint n_updates;
    double sigma;
    double *mean;
    double *sigma_path, *shape_path;
    double *covariance, *factor; /* C and its Cholesky factor: lower triangles, or diagonals */
} Gaussian;

/* Each is one block, for g_free. */
Gaussian *gaussian_new(guint n_axes, const double *mean, const double *deviations);
Gaussian *gaussian_copy(const Gaussian *gaussian);

double gaussian_deviation(const Gaussian *gaussian, guint axis);
/* A step from the mean. */
void gaussian_draw(const Gaussian *gaussian, Rng *rng, double *step);

/* The squared length of a step, in deviations along its own direction. */
double gaussian_distance(const Gaussian *gaussian, const double *step);

/* The weight of each of `count` results, whose `losses` rise and are not all equal. The better half
 * get positive weights, which add up to 1, and the rest negative ones. */
void gaussian_weigh(const double *losses, guint count, double *weights);
/* Adapts all but the mean to `steps`, [count][axis], which it overwrites. They need not be its own
 * draws. False when C has degenerated, after which it is of no use. */
bool gaussian_adapt(Gaussian *gaussian, double *steps, const double *weights, guint count);
