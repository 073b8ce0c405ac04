/* The settings of the kernel, the noise and the shift are those of highest posterior density. The
 * level that losses have far from any trial is solved for (Rasmussen and Williams 2006, 2.7, 5.4).
 *
 * Matrices are lower triangles by rows, which LAPACK sees as upper triangles by columns. */
#include "search/gp/model.h"

#include "search/loss.h"

#include <cblas.h>
#include <f77blas.h>
#include <float.h>
#include <math.h>
#include <nlopt.h>
#include <string.h>

enum {
    FIT_ROWS_MAX = 100, /* settings are fitted to an even sample of the rows */
    FIT_STEPS_MAX = 20,
    FIT_MEMORY = 10, /* L-BFGS's */
};

#define FIT_TOLERANCE 0.02 /* in nats */
#define EXCESS_MAX 1e4
#define NOISE_MIN 1e-7
#define PRIOR_REACH 3.5 /* a setting stays within so many deviations of its prior's mean */

/* The settings, in logs. The weights of the axes come last. */
enum { JOINT, ADDITIVE, SHARPNESS, NOISE, SHIFT, WEIGHTS };

struct Model {
    Kernel kernel;
    const bool *is_unordered;
    double noise, shift;
    double least, unit;    /* a loss's excess is (loss - least) / unit, all halved */
    double centre, spread; /* a target is (warped loss - centre) / spread */
    double level;

    guint n_scored, n_rows;
    Column excesses, targets, coefficients, means;
    Column factor[ROWS_MAX];                  /* the inverse of the covariance's Cholesky factor */
    Column scratch[FIT_ROWS_MAX + BATCH_MAX]; /* slopes in a fit, covariances in a prediction */

    double *settings, least_cost;
};

static guint count_settings(const Model *model)
{
    return WEIGHTS + model->kernel.n_axes;
}

Model *model_new(guint n_axes, const bool *is_unordered)
{
    Model *model = g_new0(Model, 1);
    model->kernel = (Kernel){n_axes, g_new(Column, n_axes), .weights = g_new(double, n_axes)};
    model->is_unordered = is_unordered;
    model->settings = g_new(double, count_settings(model));
    return model;
}

void model_free(Model *model)
{
    if (!model)
        return;
    g_free(model->kernel.places);
    g_free(model->kernel.weights);
    g_free(model->settings);
    g_free(model);
}

/* Lengths grow with the root of the number of axes, as distances do (Hvarfner et al. 2024). */
static Belief prior_of(const Model *model, guint setting)
{
    double n_axes = model->kernel.n_axes;
    switch (setting) {
    case JOINT:
        return (Belief){-0.5, 1};
    case ADDITIVE:
        return (Belief){-log(n_axes), 1};
    case SHARPNESS:
        return (Belief){log(0.7 * n_axes), 0.7};
    case NOISE:
        return (Belief){-5, 2.5};
    case SHIFT:
        return (Belief){0.5, 1};
    default:
        /* The squared gap is 1 between two choices, and on average 1/6 between two numbers. */
        return (Belief){log(16 / n_axes / (model->is_unordered[setting - WEIGHTS] ? 6 : 1)), 1.6};
    }
}

static void apply_settings(Model *model, const double *settings)
{
    model->kernel.joint = exp(settings[JOINT]);
    model->kernel.additive = exp(settings[ADDITIVE]);
    model->kernel.sharpness = exp(settings[SHARPNESS]);
    model->noise = exp(settings[NOISE]) + NOISE_MIN;
    model->shift = exp(settings[SHIFT]);
    for (guint a = 0; a < model->kernel.n_axes; a++)
        model->kernel.weights[a] = exp(settings[WEIGHTS + a]);
}

/* Halves, so that no difference overflows. */
static double excess_of(const Model *model, double loss)
{
    return fmin((loss / 2 - model->least) / model->unit, EXCESS_MAX);
}

double model_warp(const Model *model, double loss)
{
    return log(excess_of(model, loss) + model->shift);
}

static bool choose_unit(Model *model, const double *losses, guint n)
{
    Column sorted;
    memcpy(sorted, losses, n * sizeof *losses);
    double typical = loss_typical(sorted, n);
    model->least = sorted[0] / 2;
    model->unit = typical / 2 - model->least;
    return model->unit > 0;
}

/* Returns the log of the Jacobian, which makes the likelihoods of two shifts comparable. */
static double set_targets(Model *model)
{
    guint n = model->n_scored;
    double sum = 0, squares = 0;
    for (guint i = 0; i < n; i++)
        sum += model->targets[i] = log(model->excesses[i] + model->shift);
    model->centre = sum / n;
    for (guint i = 0; i < n; i++)
        squares += pow(model->targets[i] - model->centre, 2);
    model->spread = sqrt(squares / n) + FLT_EPSILON;
    for (guint i = 0; i < n; i++)
        model->targets[i] = (model->targets[i] - model->centre) / model->spread;
    return -sum - n * log(model->spread);
}

/* Fills `factor`, and `slopes` if there are any. */
static bool factorise(Model *model, Column *slopes)
{
    const Kernel *kernel = &model->kernel;
    g_autofree double *place = g_new(double, kernel->n_axes);
    for (guint i = 0; i < model->n_rows; i++) {
        for (guint a = 0; a < kernel->n_axes; a++)
            place[a] = kernel->places[a][i];
        kernel_row(kernel, place, i, model->factor[i], slopes ? slopes[i] : model->scratch[0]);
        model->factor[i][i] =
            kernel_variance(kernel) + (i < model->n_scored ? model->noise : NOISE_MIN);
    }
    blasint n = model->n_rows, stride = ROWS_MAX, failure;
    dpotrf_("U", &n, *model->factor, &stride, &failure);
    if (!failure)
        dtrtri_("U", "N", &n, *model->factor, &stride, &failure);
    return !failure;
}

static void multiply_by_factor(const Model *model, enum CBLAS_TRANSPOSE transpose, double *vector)
{
    cblas_dtrmv(CblasRowMajor, CblasLower, transpose, CblasNonUnit, model->n_scored, *model->factor,
                ROWS_MAX, vector, 1);
}

/* Sets the level and the coefficients. Returns the targets' squared Mahalanobis distance. */
static double solve(Model *model)
{
    guint n = model->n_scored;
    double *whitened = model->coefficients;
    Column ones;
    for (guint i = 0; i < n; i++) {
        ones[i] = 1;
        whitened[i] = model->targets[i];
    }
    multiply_by_factor(model, CblasNoTrans, ones);
    multiply_by_factor(model, CblasNoTrans, whitened);
    model->level = cblas_ddot(n, ones, 1, whitened, 1) / cblas_ddot(n, ones, 1, ones, 1);
    cblas_daxpy(n, -model->level, ones, 1, whitened, 1);
    double misfit = cblas_ddot(n, whitened, 1, whitened, 1);
    multiply_by_factor(model, CblasTrans, model->coefficients);
    return misfit;
}

static double shift_gradient(const Model *model, double misfit)
{
    double gradient = 0, stretch = 0;
    for (guint i = 0; i < model->n_scored; i++) {
        double rise = model->shift / (model->excesses[i] + model->shift);
        gradient += rise + model->coefficients[i] * rise / model->spread;
        stretch += model->targets[i] * rise / model->spread;
    }
    return gradient + stretch * (1 - misfit / model->n_scored);
}

/* Of minus the log likelihood. It spends `factor`. */
static void find_gradient(Model *model, double misfit, double *gradient)
{
    blasint n = model->n_scored, stride = ROWS_MAX, failure;
    dlauum_("U", &n, *model->factor, &stride, &failure);
    cblas_dsyr(CblasRowMajor, CblasLower, n, -1, model->coefficients, 1, *model->factor, ROWS_MAX);
    double half_trace = 0;
    for (blasint i = 0; i < n; i++)
        half_trace += model->factor[i][i] / 2;

    const Kernel *kernel = &model->kernel;
    KernelGradient parts = {gradient + WEIGHTS, half_trace * kernel->additive * kernel->n_axes, 0};
    memset(parts.weights, 0, kernel->n_axes * sizeof *gradient);
    kernel_add_gradient(kernel, n, model->factor, model->scratch, &parts);
    gradient[ADDITIVE] = parts.additive;
    gradient[SHARPNESS] = parts.sharpness;
    gradient[NOISE] = half_trace * (model->noise - NOISE_MIN);
    /* Scaling all three variances at once has a gradient that is known. */
    gradient[JOINT] = (n - misfit) / 2 - parts.additive - half_trace * model->noise;
    gradient[SHIFT] = shift_gradient(model, misfit);
}

static double cost_of_settings(guint n_settings, const double *settings, double *gradient,
                               void *data)
{
    Model *model = data;
    apply_settings(model, settings);
    double cost = -set_targets(model);
    if (!factorise(model, model->scratch)) {
        memset(gradient, 0, n_settings * sizeof *gradient);
        return FLT_MAX;
    }
    double misfit = solve(model);
    cost += misfit / 2;
    for (guint i = 0; i < model->n_scored; i++)
        cost -= log(model->factor[i][i]);
    find_gradient(model, misfit, gradient);
    for (guint s = 0; s < n_settings; s++) {
        Belief prior = prior_of(model, s);
        double z = (settings[s] - prior.mean) / prior.deviation;
        cost += z * z / 2;
        gradient[s] += z / prior.deviation;
    }
    if (cost < model->least_cost) {
        model->least_cost = cost;
        memcpy(model->settings, settings, n_settings * sizeof *settings);
    }
    return cost;
}

/* However the optimiser ends, the best settings that it came by are kept. */
static void fit_settings(Model *model)
{
    guint n = count_settings(model);
    g_autofree double *trying = g_new(double, n);
    nlopt_opt optimiser = nlopt_create(NLOPT_LD_LBFGS, n);
    for (guint s = 0; s < n; s++) {
        Belief prior = prior_of(model, s);
        trying[s] = model->settings[s] = prior.mean;
        nlopt_set_lower_bound(optimiser, s, prior.mean - PRIOR_REACH * prior.deviation);
        nlopt_set_upper_bound(optimiser, s, prior.mean + PRIOR_REACH * prior.deviation);
    }
    nlopt_set_min_objective(optimiser, cost_of_settings, model);
    nlopt_set_vector_storage(optimiser, FIT_MEMORY);
    nlopt_set_maxeval(optimiser, FIT_STEPS_MAX);
    nlopt_set_ftol_abs(optimiser, FIT_TOLERANCE);
    model->least_cost = INFINITY;
    nlopt_optimize(optimiser, trying, &(double){0});
    nlopt_destroy(optimiser);
    apply_settings(model, model->settings);
}

static void set_place(Model *model, guint row, const double *place)
{
    for (guint a = 0; a < model->kernel.n_axes; a++)
        model->kernel.places[a][row] = place[a];
}

bool model_fit(Model *model, const double *places, const double *losses, guint n_rows)
{
    if (!choose_unit(model, losses, n_rows))
        return false;
    model->n_rows = model->n_scored = MIN(n_rows, FIT_ROWS_MAX);
    for (guint i = 0; i < model->n_rows; i++) {
        guint row = i * n_rows / model->n_rows;
        set_place(model, i, &places[row * model->kernel.n_axes]);
        model->excesses[i] = excess_of(model, losses[row]);
    }
    fit_settings(model);

    model->n_scored = n_rows;
    for (guint i = 0; i < n_rows; i++)
        model->excesses[i] = excess_of(model, losses[i]);
    set_targets(model);
    return true;
}

static double mean_from(const Model *model, const double *covariances)
{
    double target = cblas_ddot(model->n_scored, covariances, 1, model->coefficients, 1);
    return model->centre + model->spread * (model->level + target);
}

bool model_condition(Model *model, const double *places, guint n_rows)
{
    const Kernel *kernel = &model->kernel;
    model->n_rows = n_rows;
    for (guint i = 0; i < n_rows; i++)
        set_place(model, i, &places[i * kernel->n_axes]);
    if (!factorise(model, NULL))
        return false;
    solve(model);
    for (guint i = 0; i < model->n_scored; i++)
        model->means[i] = model->centre + model->spread * (model->targets[i] -
                                                           model->noise * model->coefficients[i]);
    for (guint i = model->n_scored; i < n_rows; i++) {
        Column covariances, slopes;
        kernel_row(kernel, &places[i * kernel->n_axes], model->n_scored, covariances, slopes);
        model->means[i] = mean_from(model, covariances);
    }
    return true;
}

double model_mean_at(const Model *model, guint row)
{
    return model->means[row];
}

double model_typical(const Model *model)
{
    return model->centre;
}

void model_predict(Model *model, const double *places, guint count, Belief *beliefs)
{
    const Kernel *kernel = &model->kernel;
    Column *rows = model->scratch, slopes;
    for (guint i = 0; i < count; i++) {
        kernel_row(kernel, &places[i * kernel->n_axes], model->n_rows, rows[i], slopes);
        beliefs[i].mean = mean_from(model, rows[i]);
    }
    cblas_dtrmm(CblasRowMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, count,
                model->n_rows, 1, *model->factor, ROWS_MAX, *rows, ROWS_MAX);
    for (guint i = 0; i < count; i++) {
        double variance =
            kernel_variance(kernel) - cblas_ddot(model->n_rows, rows[i], 1, rows[i], 1);
        beliefs[i].deviation = model->spread * sqrt(fmax(variance, DBL_EPSILON));
    }
}
