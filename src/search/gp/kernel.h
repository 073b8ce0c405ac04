/* How alike the losses at two places are. Private to search/gp/.
 *
 * It is a Matérn 5/2 kernel over all axes, plus a Cauchy kernel on each axis alone. Much of what a
 * hyperparameter does is the same whatever the others are, and the second part learns that from
 * far fewer trials (Duvenaud et al. 2011). Both use one length for each axis.
 *
 * No gap on an axis counts for more than 1, so whole numbers serve as unordered choices. */
#pragma once

#include <glib.h>

/* No power of two, or a matrix would fall in a few sets of the cache. */
enum { ROWS_MAX = 264 };

/* One value for each of the places that a model holds. */
typedef double Column[ROWS_MAX];

typedef struct {
    guint n_axes;
    Column *places;   /* [axis][row] */
    double *weights;  /* [axis]: one over the length squared */
    double joint;     /* the variance of the first part */
    double additive;  /* that of the second, on one axis */
    double sharpness; /* multiplies the weights in the second */
} Kernel;

/* Derivatives by the logs of a Kernel's fields. */
typedef struct {
    double *weights;
    double additive, sharpness;
} KernelGradient;

/* The covariance of a place with itself. */
double kernel_variance(const Kernel *kernel);
/* The covariances of `place` with the first `n_rows`. `slopes` is for kernel_add_gradient. */
void kernel_row(const Kernel *kernel, const double *place, guint n_rows, double *covariances,
                double *slopes);
/* Adds the gradient of the sum of factors[i][j] * covariance(i, j) over j < i < n_rows. */
void kernel_add_gradient(const Kernel *kernel, guint n_rows, Column *factors, Column *slopes,
                         KernelGradient *gradient);
