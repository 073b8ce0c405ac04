/* Ordered parameters are the axes of a Gaussian on the unit cube, and each unordered one has a
 * chance for each of its values (Hamano et al. 2024, CatCMA).
 *
 * Each value owns a cell of its axis, and the end ones reach out for ever. A margin (Hamano et al.
 * 2022) keeps the next cell within reach, so no parameter freezes on a step or at a bound. */
#include "search/evolution.h"

#include "search/gaussian.h"

enum {
    GENERATION_MAX = 512,
    DRAWS_MAX = 64,
    REPEATS_MAX = 6, /* each reaches further than the last */
    FOUNDERS_MIN = 4,
    FOUNDERS_MAX = 32,
    PATIENCE_GENERATIONS = 20,
    PATIENCE_TRIALS_PER_AXIS = 40,
};

#define REACH_GROWTH 1.5
#define FOUNDER_SHARE 0.1
#define DEVIATION_START 0.2
#define DEVIATION_START_MIN 0.01
#define DEVIATION_MIN 1e-7 /* the resolution of a float */
#define DEVIATION_MAX 0.5
#define PLATEAU_WIDENING 1.4
#define CORNER_NARROWING 0.5
#define BOUND_PULL 0.2 /* beyond a bound all is level, and the mean could stray there for good */
#define LAG_PULL 0.3   /* ties the mean to where the trials are, whoever chose them */
/* Squared, in standard errors of a generation's centre. Points chosen by others come to 2. */
#define LAG_LARGE 3
#define LAG_SMALL 1
#define POPULATION_GROWTH 1.2
#define POPULATION_DECAY 0.95
#define CHANCE_RATE 0.15
#define STRAY_SHARE 0.15 /* of draws pick one unordered value with no regard to its chance */

typedef struct {
    guint param;
    double stretch; /* by which the margin lengthens steps; at least 1 */
} Axis;

struct Evolution {
    const Spec *spec;
    guint n_axes, n_unordered, n_chances;
    Axis *axes;
    Gaussian *gaussian;
    double *chances; /* of the values of each unordered parameter, end to end */

    double population, population_min;
    guint n_restarts;
    double best_loss; /* since the last restart */
    guint n_idle;     /* generations since it fell */
};

/* Any two values will do as an axis. */
static bool is_unordered(const Param *param)
{
    return !param_is_ordered(param) && param->n_choices > 2;
}

static bool is_axis(const Param *param)
{
    return param_varies(param) && !is_unordered(param);
}

bool evolution_suits(const Space *space)
{
    for (guint i = 0; i < space->n_params; i++)
        if (is_axis(&space->params[i]))
            return true;
    return false;
}

static const Param *param_of(const Evolution *evolution, guint axis)
{
    return &evolution->spec->space.params[evolution->axes[axis].param];
}

/* Half the width of the cell of `value`. */
static double cell_radius(const Param *param, double value)
{
    if (!param->log || param->step == 0)
        return 0.5 / param_count(param);
    return 0.5 * log1p(1 / (value - 0.5)) / log((param->high + 0.5) / (param->low - 0.5));
}

/* The nearest place to `unit` that stands for `value`. */
static double into_cell(const Param *param, double value, double unit)
{
    if (isnan(value))
        return unit;
    double centre = param_to_unit(param, value), radius = cell_radius(param, value);
    bool is_first = centre - radius < DEVIATION_MIN;
    bool is_last = centre + radius > 1 - DEVIATION_MIN;
    return fmin(fmax(unit, is_first ? -INFINITY : centre - radius),
                is_last ? INFINITY : centre + radius);
}

static void keep_margin(Evolution *evolution)
{
    Gaussian *gaussian = evolution->gaussian;
    /* In deviations: so far out lands about one coordinate in each generation. */
    double margin = sqrt(1.5 * log(evolution->n_axes * evolution->population));
    for (guint a = 0; a < evolution->n_axes; a++) {
        const Param *param = param_of(evolution, a);
        double radius = cell_radius(param, param_from_unit(param, gaussian->mean[a]));
        double deviation = gaussian_deviation(gaussian, a);
        evolution->axes[a].stretch = fmax(1, radius / margin / deviation);
        double overhang = fmax(margin * deviation, radius) - 2 * radius;
        double mean = gaussian->mean[a];
        mean += BOUND_PULL * (CLAMP(mean, 0, 1) - mean);
        gaussian->mean[a] = CLAMP(mean, -overhang, 1 + overhang);
    }
}

static void level_chances(Evolution *evolution)
{
    const Space *space = &evolution->spec->space;
    double *chance = evolution->chances;
    for (const Param *param = space->params; param < space->params + space->n_params; param++)
        for (guint c = 0; is_unordered(param) && c < param->n_choices; c++)
            *chance++ = 1.0 / param->n_choices;
}

/* Moves `share` of each parameter's chances to the sample's value. */
static void shift_chances(Evolution *evolution, const Sample *sample, double share)
{
    const Space *space = &evolution->spec->space;
    double *chances = evolution->chances;
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        if (!is_unordered(param))
            continue;
        for (guint c = 0; !isnan(sample->point[i]) && c < param->n_choices; c++)
            chances[c] += share * ((c == sample->point[i]) - chances[c]);
        chances += param->n_choices;
    }
}

/* The mean leans to the very best, and the deviations span all the founders. Few founders say
 * little of one axis, so each takes half of its variance from the others. */
static void found(Evolution *evolution, const Sample *const *founders, guint count)
{
    guint n = evolution->n_axes;
    g_autofree double *mean = g_new(double, n), *deviations = g_new(double, n);
    double pooled = 0;
    for (guint a = 0; a < n; a++) {
        double units[FOUNDERS_MAX], sum = 0, weight = 0, squares = 0;
        guint n_active = 0;
        for (guint k = 0; k < count; k++)
            if (!isnan(founders[k]->point[evolution->axes[a].param]))
                units[n_active++] = param_to_unit(param_of(evolution, a),
                                                  founders[k]->point[evolution->axes[a].param]);
        for (guint k = 0; k < n_active; k++) {
            sum += units[k] / ((k + 1) * (k + 1));
            weight += 1.0 / ((k + 1) * (k + 1));
        }
        mean[a] = n_active > 0 ? sum / weight : 0.5;
        for (guint k = 0; k < n_active; k++)
            squares += pow(units[k] - mean[a], 2);
        deviations[a] = n_active > 1 ? squares / n_active : pow(DEVIATION_START, 2);
        pooled += deviations[a] / n;
    }
    for (guint a = 0; a < n; a++)
        deviations[a] =
            fmin(fmax(sqrt((deviations[a] + pooled) / 2), DEVIATION_START_MIN), DEVIATION_START);
    evolution->gaussian = gaussian_new(n, mean, deviations);
    level_chances(evolution);
    for (guint k = count; k > 0; k--)
        shift_chances(evolution, founders[k - 1], CHANCE_RATE);
}

Evolution *evolution_new(const Spec *spec, const Sample *const *ranked, guint count)
{
    Evolution *evolution = g_new(Evolution, 1);
    *evolution =
        (Evolution){spec, .axes = g_new(Axis, spec->space.n_params), .best_loss = INFINITY};
    for (guint i = 0; i < spec->space.n_params; i++) {
        const Param *param = &spec->space.params[i];
        if (is_axis(param))
            evolution->axes[evolution->n_axes++].param = i;
        evolution->n_unordered += is_unordered(param);
        evolution->n_chances += is_unordered(param) ? param->n_choices : 0;
    }
    evolution->chances = g_new(double, evolution->n_chances);
    evolution->population = evolution->population_min =
        4 + (guint)(3 * log(evolution->n_axes + evolution->n_unordered));

    while (count > 0 && isinf(ranked[count - 1]->loss))
        count--;
    found(evolution, ranked, MIN(count, CLAMP(FOUNDER_SHARE * count, FOUNDERS_MIN, FOUNDERS_MAX)));
    keep_margin(evolution);
    return evolution;
}

Evolution *evolution_copy(const Evolution *evolution)
{
    Evolution *copy = g_memdup2(evolution, sizeof *evolution);
    copy->axes = g_memdup2(evolution->axes, evolution->n_axes * sizeof(Axis));
    copy->gaussian = gaussian_copy(evolution->gaussian);
    copy->chances = g_memdup2(evolution->chances, evolution->n_chances * sizeof(double));
    return copy;
}

void evolution_free(Evolution *evolution)
{
    g_free(evolution->axes);
    g_free(evolution->gaussian);
    g_free(evolution->chances);
    g_free(evolution);
}

guint evolution_population(const Evolution *evolution)
{
    return evolution->population;
}

/* A doubled population (Auger and Hansen 2005) sees through more noise and more local optima. By
 * turns it starts where the last one ended, and anywhere. */
static void restart(Evolution *evolution)
{
    guint n = evolution->n_axes;
    g_autofree Gaussian *old = evolution->gaussian;
    g_autofree double *deviations = g_new(double, n);
    bool stays = ++evolution->n_restarts % 2;
    Rng rng = rng_stream(~evolution->spec->seed, evolution->n_restarts);
    for (guint a = 0; a < n; a++) {
        old->mean[a] = stays ? CLAMP(old->mean[a], 0, 1) : rng_unit(&rng);
        deviations[a] = DEVIATION_START;
    }
    evolution->gaussian = gaussian_new(n, old->mean, deviations);
    level_chances(evolution);
    evolution->population_min = MIN(2 * evolution->population_min, GENERATION_MAX);
    evolution->population = MAX(evolution->population, evolution->population_min);
    evolution->best_loss = INFINITY;
    evolution->n_idle = 0;
}

static guint draw_choice(const double *chances, guint count, double stray_chance, Rng *rng)
{
    if (rng_unit(rng) < stray_chance)
        return rng_bits(rng) % count;
    guint choice = 0;
    double rest = rng_unit(rng);
    while (choice + 1 < count && rest >= chances[choice])
        rest -= chances[choice++];
    return choice;
}

/* Fills `point`, `reach` times as far from the mean as the Gaussian's `step`. */
static void draw(const Evolution *evolution, Rng *rng, double reach, double *step, double *point)
{
    const Space *space = &evolution->spec->space;
    gaussian_draw(evolution->gaussian, rng, step);
    const double *chances = evolution->chances;
    for (guint i = 0, a = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        if (is_unordered(param)) {
            point[i] = draw_choice(chances, param->n_choices,
                                   reach * STRAY_SHARE / evolution->n_unordered, rng);
            chances += param->n_choices;
        } else if (is_axis(param)) {
            point[i] = param_from_unit(param, evolution->gaussian->mean[a] +
                                                  reach * evolution->axes[a].stretch * step[a]);
            a++;
        } else {
            point[i] = param_from_unit(param, 0);
        }
    }
}

bool evolution_propose(const Evolution *evolution, History *history, guint trial, double *point)
{
    Rng rng = rng_stream(evolution->spec->seed, trial);
    g_autofree double *step = g_new(double, evolution->n_axes);
    for (guint n_draws = 0, repeats = 0; n_draws < DRAWS_MAX && repeats < REPEATS_MAX; n_draws++) {
        draw(evolution, &rng, pow(REACH_GROWTH, repeats), step, point);
        Verdict verdict = history_choose(history, point);
        if (verdict == VERDICT_LAWFUL)
            return true;
        repeats += verdict == VERDICT_TRIED;
    }
    return false;
}

/* The step that this evolution would give `trial`, were no point tried. */
static void redraw(const Evolution *evolution, History *history, guint trial, double *step)
{
    Rng rng = rng_stream(evolution->spec->seed, trial);
    if (!history_has_rules(history)) {
        gaussian_draw(evolution->gaussian, &rng, step);
        return;
    }
    g_autofree double *point = g_new(double, history->space->n_params);
    for (guint n_draws = 0; n_draws < DRAWS_MAX; n_draws++) {
        draw(evolution, &rng, 1, step, point);
        if (history_judge(history, point) <= VERDICT_TRIED)
            return;
    }
}

/* A point keeps only the cell that each coordinate fell in. The redrawn `step` finds the place in
 * the cell, and for another's point is a fair guess. What it misses is added to `lag`. */
static void recover_step(const Evolution *evolution, const Sample *sample, double *step,
                         double *lag)
{
    for (guint a = 0; a < evolution->n_axes; a++) {
        const Axis *axis = &evolution->axes[a];
        double mean = evolution->gaussian->mean[a];
        double unit = into_cell(param_of(evolution, a), sample->point[axis->param],
                                mean + axis->stretch * step[a]);
        double recovered = (unit - mean) / axis->stretch;
        lag[a] += recovered - step[a];
        step[a] = recovered;
    }
}

/* Trials that began before the mean last moved lie behind it by `lag`, summed over them. Left in,
 * that would look like a step back, and sigma would collapse. A generation that lags much is too
 * small for the number of trials that run at once. */
static void allow_for_lag(Evolution *evolution, double *steps, guint count, double *lag)
{
    guint n = evolution->n_axes;
    for (guint a = 0; a < n; a++) {
        lag[a] /= count;
        for (guint k = 0; k < count; k++)
            steps[k * n + a] -= lag[a];
        evolution->gaussian->mean[a] += LAG_PULL * evolution->axes[a].stretch * lag[a];
    }
    double size = gaussian_distance(evolution->gaussian, lag) * count / n;
    double growth = size > LAG_LARGE ? POPULATION_GROWTH : size < LAG_SMALL ? POPULATION_DECAY : 1;
    evolution->population =
        CLAMP(growth * evolution->population, evolution->population_min, GENERATION_MAX);
}

static bool learn(Evolution *evolution, History *history, const Sample *const *ranked, guint count)
{
    guint n = evolution->n_axes;
    double losses[GENERATION_MAX], weights[GENERATION_MAX];
    g_autofree double *steps = g_malloc_n(count, n * sizeof(double)), *lag = g_new0(double, n);
    for (guint k = 0; k < count; k++) {
        losses[k] = ranked[k]->loss;
        redraw(evolution, history, ranked[k]->number, &steps[k * n]);
        recover_step(evolution, ranked[k], &steps[k * n], lag);
    }
    allow_for_lag(evolution, steps, count, lag);
    gaussian_weigh(losses, count, weights);
    for (guint k = 0; k < count && weights[k] > 0; k++) {
        for (guint a = 0; a < n; a++)
            evolution->gaussian->mean[a] +=
                weights[k] * evolution->axes[a].stretch * steps[k * n + a];
        shift_chances(evolution, ranked[k], CHANCE_RATE * weights[k]);
    }
    return gaussian_adapt(evolution->gaussian, steps, weights, count);
}

/* Beyond a corner most draws are one point, which is tried once. All other trials are far-flung
 * draws, which would keep sigma large, and an optimum just inside the corner out of reach. */
static bool is_cornered(const Gaussian *gaussian)
{
    for (guint a = 0; a < gaussian->n_axes; a++)
        if (gaussian->mean[a] >= 0 && gaussian->mean[a] <= 1)
            return false;
    return true;
}

void evolution_advance(Evolution *evolution, History *history, const Sample *const *ranked,
                       guint count)
{
    Gaussian *gaussian = evolution->gaussian;
    bool is_sound = true;
    if (ranked[0]->loss == ranked[count - 1]->loss)
        gaussian->sigma *= PLATEAU_WIDENING;
    else
        is_sound = learn(evolution, history, ranked, count);
    if (is_cornered(gaussian))
        gaussian->sigma *= CORNER_NARROWING;
    evolution->n_idle = ranked[0]->loss < evolution->best_loss ? 0 : evolution->n_idle + 1;
    evolution->best_loss = MIN(evolution->best_loss, ranked[0]->loss);

    double widest = 0;
    for (guint a = 0; a < evolution->n_axes; a++)
        widest = fmax(widest, gaussian_deviation(gaussian, a));
    guint patience =
        PATIENCE_GENERATIONS + PATIENCE_TRIALS_PER_AXIS * evolution->n_axes / evolution->population;
    if (!is_sound || widest < DEVIATION_MIN || evolution->n_idle > patience)
        restart(evolution);
    else if (widest > DEVIATION_MAX)
        gaussian->sigma *= DEVIATION_MAX / widest;
    keep_margin(evolution);
}
