#include "spec/density.h"

#include "base/normal.h"

#include <math.h>

enum { HALVINGS = 48, FRACTION_TERMS_MAX = 2000 };

/* The log odds between which a double can tell a beta's value from 0 and from 1. */
#define LOG_ODDS_MIN (-230.0)
#define LOG_ODDS_MAX 36.0

static double log_gamma(double x)
{
    int sign;
    return lgamma_r(x, &sign);
}

/* The continued fraction of DLMF 8.17.22, by Lentz's method. It is quick below the mean. */
static double beta_lower_tail(double a, double b, double x)
{
    const double tiny = 1e-300;
    double fraction = 1, above = 1, below = 0;
    for (int term = 1; term < FRACTION_TERMS_MAX; term++) {
        double m = floor(term / 2.0);
        double d =
            (term % 2 ? -(a + m) * (a + b + m) : m * (b - m)) * x / ((a + term - 1) * (a + term));
        below = 1 + d * below;
        below = 1 / (fabs(below) < tiny ? tiny : below);
        above = 1 + d / above;
        above = fabs(above) < tiny ? tiny : above;
        fraction *= above * below;
        if (fabs(above * below - 1) < 1e-14)
            break;
    }
    double log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b);
    return exp(a * log(x) + b * log1p(-x) - log_beta) / (a * fraction);
}

static double beta_below(double a, double b, double x)
{
    if (x <= 0 || x >= 1)
        return x >= 1;
    return x < (a + 1) / (a + b + 2) ? beta_lower_tail(a, b, x) : 1 - beta_lower_tail(b, a, 1 - x);
}

static bool is_logarithmic(const Density *density)
{
    return density->kind == DENSITY_LOG_UNIFORM || density->kind == DENSITY_LOG_NORMAL;
}

static bool is_normal(const Density *density)
{
    return density->kind == DENSITY_NORMAL || density->kind == DENSITY_LOG_NORMAL;
}

double density_share_below(const Density *density, double value)
{
    if (is_logarithmic(density) && value <= 0)
        return 0;
    double scaled = is_logarithmic(density) ? log(value) : value, share;
    if (density->kind == DENSITY_BETA) {
        share = beta_below(density->a, density->b, value);
    } else if (is_normal(density)) {
        double tail = normal_below(-density->reach);
        share = (normal_below((scaled - density->a) / density->b) - tail) / (1 - 2 * tail);
    } else {
        share = (scaled - density->a) / (density->b - density->a);
    }
    return CLAMP(share, 0, 1);
}

/* Rises from the least value to the greatest as `position` goes from 0 to 1. */
static double value_along(const Density *density, double position)
{
    if (density->kind == DENSITY_BETA)
        return 1 / (1 + exp(-LOG_ODDS_MIN - position * (LOG_ODDS_MAX - LOG_ODDS_MIN)));
    double scaled = is_normal(density)
                        ? density->a + density->b * density->reach * (2 * position - 1)
                        : density->a + position * (density->b - density->a);
    return is_logarithmic(density) ? exp(scaled) : scaled;
}

double density_quantile(const Density *density, double unit)
{
    bool is_even = density->kind == DENSITY_UNIFORM || density->kind == DENSITY_LOG_UNIFORM;
    if (is_even || unit <= 0 || unit >= 1)
        return value_along(density, CLAMP(unit, 0, 1));
    double from = 0, to = 1;
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (from + to) / 2;
        *(density_share_below(density, value_along(density, middle)) < unit ? &from : &to) = middle;
    }
    return value_along(density, to);
}

double density_gap(const Density *density, double from, double to)
{
    double width = density->kind == DENSITY_BETA ? 1
                   : is_normal(density)          ? 2 * density->reach * density->b
                                                 : density->b - density->a;
    return (is_logarithmic(density) ? log(to / from) : to - from) / width;
}

double density_quantum(const Density *density, double value, double share)
{
    double scale = density->kind == DENSITY_BETA ? fmin(value, 1 - value)
                   : is_logarithmic(density)     ? value * fmin(density->b, 1)
                                                 : density->b;
    return fmax(share * scale, 1e-15 * fabs(value));
}
