#include "search/gp/kernel.h"

#include "search/vectorised.h"

/* exp is slow where it underflows. */
#define DISTANCE_MAX 50.0

double kernel_variance(const Kernel *kernel)
{
    return kernel->joint + kernel->additive * kernel->n_axes;
}

static inline double squared_gap(double a, double b)
{
    double square = (a - b) * (a - b);
    return MIN(square, 1);
}

VECTORISED void kernel_row(const Kernel *kernel, const double *place, guint n_rows,
                           double *restrict covariances, double *restrict slopes)
{
    const double joint = kernel->joint, additive = kernel->additive, sharpness = kernel->sharpness;
    Column distances;
    for (guint j = 0; j < n_rows; j++)
        distances[j] = covariances[j] = 0;
    for (guint a = 0; a < kernel->n_axes; a++) {
        const double *others = kernel->places[a], own = place[a], weight = kernel->weights[a];
#pragma omp simd
        for (guint j = 0; j < n_rows; j++) {
            double gap = weight * squared_gap(own, others[j]);
            distances[j] += gap;
            covariances[j] += additive / (1 + sharpness * gap);
        }
    }
#pragma omp simd
    for (guint j = 0; j < n_rows; j++)
        distances[j] = MIN(sqrt(5 * distances[j]), DISTANCE_MAX);
#pragma omp simd
    for (guint j = 0; j < n_rows; j++) {
        double s = distances[j], decay = joint * exp(-s);
        covariances[j] += (1 + s + s * s * (1.0 / 3)) * decay;
        slopes[j] = (1 + s) * decay * (-5.0 / 6);
    }
}

VECTORISED void kernel_add_gradient(const Kernel *kernel, guint n_rows, Column *factors,
                                    Column *slopes, KernelGradient *gradient)
{
    const double sharpness = kernel->sharpness;
    for (guint a = 0; a < kernel->n_axes; a++) {
        const double *places = kernel->places[a], weight = kernel->weights[a];
        double joint = 0, height = 0, fall = 0;
        for (guint i = 1; i < n_rows; i++) {
            const double *factor = factors[i], *slope = slopes[i], own = places[i];
#pragma omp simd reduction(+ : joint, height, fall)
            for (guint j = 0; j < i; j++) {
                double gap = weight * squared_gap(own, places[j]);
                double cauchy = 1 / (1 + sharpness * gap);
                joint += factor[j] * slope[j] * gap;
                height += factor[j] * cauchy;
                fall += factor[j] * cauchy * (1 - cauchy);
            }
        }
        gradient->weights[a] += joint - kernel->additive * fall;
        gradient->additive += kernel->additive * height;
        gradient->sharpness -= kernel->additive * fall;
    }
}
