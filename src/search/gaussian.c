/* Names and rates follow Hansen 2016, "The CMA Evolution Strategy: A Tutorial", with a Cholesky
 * factor for the square root of C (Krause, Arbones and Igel 2016). */
#include "search/gaussian.h"

#include <cblas.h>
#include <f77blas.h>
#include <string.h>

enum { VECTORS = 3, MATRICES = 2 };

#define SIGMA_LOG_RISE_MAX 0.5

typedef struct {
    double mu_eff;
    double c_sigma, d_sigma, c_c, c_1, c_mu;
    double negative_scale; /* keeps C positive definite */
} Rates;

static bool is_full(guint n_axes)
{
    return n_axes <= GAUSSIAN_FULL_AXES_MAX;
}

static gsize matrix_cells(guint n_axes)
{
    return is_full(n_axes) ? n_axes * n_axes : n_axes;
}

static gsize diagonal_cell(guint n_axes, guint axis)
{
    return is_full(n_axes) ? axis * (n_axes + 1) : axis;
}

static gsize block_bytes(guint n_axes)
{
    return sizeof(Gaussian) + (VECTORS * n_axes + MATRICES * matrix_cells(n_axes)) * sizeof(double);
}

static Gaussian *lay_out(Gaussian *gaussian)
{
    gaussian->mean = (double *)(gaussian + 1);
    gaussian->sigma_path = gaussian->mean + gaussian->n_axes;
    gaussian->shape_path = gaussian->sigma_path + gaussian->n_axes;
    gaussian->covariance = gaussian->shape_path + gaussian->n_axes;
    gaussian->factor = gaussian->covariance + matrix_cells(gaussian->n_axes);
    return gaussian;
}

Gaussian *gaussian_new(guint n_axes, const double *mean, const double *deviations)
{
    Gaussian *gaussian = g_malloc0(block_bytes(n_axes));
    *gaussian = (Gaussian){.n_axes = n_axes, .sigma = 1};
    lay_out(gaussian);
    for (guint a = 0; a < n_axes; a++) {
        gaussian->mean[a] = mean[a];
        gaussian->factor[diagonal_cell(n_axes, a)] = deviations[a];
        gaussian->covariance[diagonal_cell(n_axes, a)] = deviations[a] * deviations[a];
    }
    return gaussian;
}

Gaussian *gaussian_copy(const Gaussian *gaussian)
{
    return lay_out(g_memdup2(gaussian, block_bytes(gaussian->n_axes)));
}

double gaussian_deviation(const Gaussian *gaussian, guint axis)
{
    return gaussian->sigma * sqrt(gaussian->covariance[diagonal_cell(gaussian->n_axes, axis)]);
}

void gaussian_draw(const Gaussian *gaussian, Rng *rng, double *step)
{
    guint n = gaussian->n_axes;
    for (guint a = 0; a < n; a++)
        step[a] = gaussian->sigma * rng_bell(rng) * (is_full(n) ? 1 : gaussian->factor[a]);
    if (is_full(n))
        cblas_dtrmv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, n, gaussian->factor, n,
                    step, 1);
}

/* Turns a shape into the standard normal draw that would give it. */
static void whiten(const Gaussian *gaussian, const double *shape, double *white)
{
    guint n = gaussian->n_axes;
    for (guint a = 0; a < n; a++)
        white[a] = shape[a] / (is_full(n) ? 1 : gaussian->factor[a]);
    if (is_full(n))
        cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, n, gaussian->factor, n,
                    white, 1);
}

double gaussian_distance(const Gaussian *gaussian, const double *step)
{
    g_autofree double *white = g_new(double, gaussian->n_axes);
    whiten(gaussian, step, white);
    return pow(cblas_dnrm2(gaussian->n_axes, white, 1) / gaussian->sigma, 2);
}

static void add_outer_product(Gaussian *gaussian, double weight, const double *shape)
{
    guint n = gaussian->n_axes;
    if (is_full(n))
        cblas_dsyr(CblasColMajor, CblasLower, n, weight, shape, 1, gaussian->covariance, n);
    else
        for (guint a = 0; a < n; a++)
            gaussian->covariance[a] += weight * shape[a] * shape[a];
}

static bool factorise(Gaussian *gaussian)
{
    blasint n = gaussian->n_axes, failure = 0;
    if (is_full(n)) {
        memcpy(gaussian->factor, gaussian->covariance, matrix_cells(n) * sizeof(double));
        dpotrf_("L", &n, gaussian->factor, &n, &failure);
    } else {
        for (blasint a = 0; a < n; a++) {
            gaussian->factor[a] = sqrt(gaussian->covariance[a]);
            failure |= !isnormal(gaussian->factor[a]);
        }
    }
    return !failure;
}

void gaussian_weigh(const double *losses, guint count, double *weights)
{
    double positive = 0;
    for (guint start = 0, end = 0; start < count;) {
        double tied = 0;
        while (end < count && losses[end] == losses[start])
            tied += log((count + 1.0) / 2 / ++end);
        if (end == count) /* however many tie for the worst, they must not draw the mean */
            tied = fmin(tied, 0);
        positive += fmax(tied, 0);
        for (double each = tied / (end - start); start < end; start++)
            weights[start] = each;
    }
    /* Never 0: every partial sum of those logs is positive, so the best always have a weight. */
    for (guint k = 0; k < count; k++)
        weights[k] /= positive;
}

static Rates rates_of(guint n_axes, const double *weights, guint count)
{
    double n = n_axes, squares = 0, negative = 0;
    for (guint k = 0; k < count; k++) {
        squares += pow(fmax(weights[k], 0), 2);
        negative -= fmin(weights[k], 0);
    }
    double mu = 1 / squares, haste = is_full(n_axes) ? 1 : (n + 2) / 3;
    Rates r = {.mu_eff = mu, .c_sigma = (mu + 2) / (n + mu + 5)};
    r.d_sigma = 1 + r.c_sigma + 2 * fmax(0, sqrt(fmax(mu - 1, 0) / (n + 1)) - 1);
    r.c_c = (4 + mu / n) / (n + 4 + 2 * mu / n);
    r.c_1 = haste * 2 / (pow(n + 1.3, 2) + mu);
    r.c_mu = fmin(haste * 2 * (mu - 1.75 + 1 / mu) / (pow(n + 2, 2) + mu), 0.9 - r.c_1);
    r.negative_scale = fmin(1 + r.c_1 / r.c_mu, (1 - r.c_1 - r.c_mu) / (n * r.c_mu)) / negative;
    return r;
}

/* Turns steps into shapes, none longer than a draw is likely to be (Hansen 2011,
 * "Injecting External Solutions Into CMA-ES"), and notes their squared whitened lengths. */
static void make_shapes(const Gaussian *gaussian, double *steps, guint count, double *squares)
{
    guint n = gaussian->n_axes;
    g_autofree double *white = g_new(double, n);
    cblas_dscal(count * n, 1 / gaussian->sigma, steps, 1);
    double length_max = sqrt(n) + 2.0 * n / (n + 2);
    for (guint k = 0; k < count; k++) {
        whiten(gaussian, &steps[k * n], white);
        double length = cblas_dnrm2(n, white, 1);
        if (length > length_max)
            cblas_dscal(n, length_max / length, &steps[k * n], 1);
        squares[k] = pow(fmin(length, length_max), 2);
    }
}

/* Returns the length of sigma's path, as a share of what chance would give. */
static double extend_paths(Gaussian *gaussian, const Rates *r, const double *shapes,
                           const double *weights, guint count)
{
    guint n = gaussian->n_axes;
    g_autofree double *move = g_new0(double, n), *white = g_new(double, n);
    for (guint k = 0; k < count && weights[k] > 0; k++)
        cblas_daxpy(n, weights[k] * sqrt(r->mu_eff), &shapes[k * n], 1, move, 1);
    whiten(gaussian, move, white);
    cblas_daxpby(n, sqrt(r->c_sigma * (2 - r->c_sigma)), white, 1, 1 - r->c_sigma,
                 gaussian->sigma_path, 1);

    double by_chance = sqrt(n) * (1 - 1 / (4.0 * n) + 1 / (21.0 * n * n));
    double length = cblas_dnrm2(n, gaussian->sigma_path, 1) / by_chance;
    double filled = sqrt(1 - pow(1 - r->c_sigma, 2.0 * ++gaussian->n_updates));
    /* While sigma is far too small, C must not grow in its place. */
    bool is_steady = length / filled < 1.4 + 2.0 / (n + 1);
    cblas_daxpby(n, is_steady * sqrt(r->c_c * (2 - r->c_c)), move, 1, 1 - r->c_c,
                 gaussian->shape_path, 1);
    return length;
}

bool gaussian_adapt(Gaussian *gaussian, double *steps, const double *weights, guint count)
{
    guint n = gaussian->n_axes;
    Rates r = rates_of(n, weights, count);
    g_autofree double *squares = g_new(double, count);
    make_shapes(gaussian, steps, count, squares);
    double length = extend_paths(gaussian, &r, steps, weights, count);
    gaussian->sigma *= exp(fmin(r.c_sigma / r.d_sigma * (length - 1), SIGMA_LOG_RISE_MAX));

    double kept = 1 - r.c_1;
    for (guint k = 0; k < count; k++)
        kept -= r.c_mu * weights[k] * (weights[k] < 0 ? r.negative_scale : 1);
    cblas_dscal(matrix_cells(n), kept, gaussian->covariance, 1);
    add_outer_product(gaussian, r.c_1, gaussian->shape_path);
    for (guint k = 0; k < count; k++) {
        double scale = weights[k] < 0 ? r.negative_scale * n / (squares[k] + G_MINFLOAT) : 1;
        add_outer_product(gaussian, r.c_mu * weights[k] * scale, &steps[k * n]);
    }
    return factorise(gaussian);
}
