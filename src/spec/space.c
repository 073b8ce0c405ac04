#include "spec/space.h"

#include "spec/density.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A sampled float resolves this share of its range. */
#define FLOAT_RESOLUTION 1e-7
/* Below this share of a sum's largest term, its digits are the noise of binary arithmetic. */
#define NOISE_SHARE 1e-13

static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* The short decimal nearest to `value` whose last digit is worth no more than `quantum`. */
static double round_decimal(double value, double quantum)
{
    int exponent = (int)floor(log10(quantum));
    if (abs(exponent) < (int)G_N_ELEMENTS(powers_of_ten)) {
        double power = powers_of_ten[abs(exponent)];
        double rounded = exponent < 0 ? round(value * power) / power : round(value / power) * power;
        return rounded + 0.0; /* never -0 */
    }
    /* No double holds so large a power exactly, and only strtod then rounds correctly. */
    char text[64];
    snprintf(text, sizeof text, "%.0fe%d", value / pow(10, exponent), exponent);
    return strtod(text, NULL) + 0.0;
}

static bool is_continuous(const Param *param)
{
    return param->kind == PARAM_FLOAT && param->step == 0;
}

static double noise(const Param *param)
{
    return param->kind == PARAM_INT ? 0 : NOISE_SHARE * MAX(fabs(param->low), fabs(param->high));
}

bool param_is_range(const Param *param)
{
    return param->kind == PARAM_FLOAT || param->kind == PARAM_INT;
}

double param_count(const Param *param)
{
    if (!param_is_range(param))
        return param->n_choices;
    if (is_continuous(param))
        return INFINITY;
    return floor((param->high - param->low + noise(param) / 100) / param->step) + 1;
}

bool param_varies(const Param *param)
{
    return param_count(param) > 1;
}

bool param_is_ordered(const Param *param)
{
    return param_is_range(param) || param->ordered;
}

double param_value_at(const Param *param, double index)
{
    if (!param_is_range(param))
        return index;
    double value = param->low + index * param->step;
    if (param->kind == PARAM_INT)
        return value;
    value = round_decimal(value, noise(param));
    return CLAMP(value, param->low, param->high);
}

double param_index_of(const Param *param, double value)
{
    return param_is_range(param) ? round((value - param->low) / param->step) : value;
}

/* The ends of a range on its own scale. An integer owns half a step on either side. */
static void scaled_ends(const Param *param, double *from, double *to)
{
    double margin = param->step / 2;
    *from = param->log ? log(param->low - margin) : param->low;
    *to = param->log ? log(param->high + margin) : param->high;
}

static double from_density(const Param *param, double unit)
{
    double value = density_quantile(&param->density, unit);
    if (!is_continuous(param))
        return param_value_at(param,
                              CLAMP(param_index_of(param, value), 0, param_count(param) - 1));
    value = round_decimal(value, density_quantum(&param->density, value, FLOAT_RESOLUTION));
    return CLAMP(value, param->low, param->high);
}

double param_draw(const Param *param, double unit)
{
    if (!param->choices || param->choices[0].weight == 0)
        return param_from_unit(param, unit);
    guint index = 0;
    for (; index + 1 < param->n_choices && unit >= param->choices[index].weight; index++)
        unit -= param->choices[index].weight;
    return index;
}

double param_from_unit(const Param *param, double unit)
{
    if (param->density.kind)
        return from_density(param, unit);
    if (!is_continuous(param) && !param->log) {
        double count = param_count(param);
        double index = floor(unit * count);
        return param_value_at(param, CLAMP(index, 0, count - 1));
    }
    double from, to;
    scaled_ends(param, &from, &to);
    double value = from + CLAMP(unit, 0, 1) * (to - from);
    double quantum = FLOAT_RESOLUTION * (to - from);
    if (param->log) {
        value = exp(value);
        quantum *= value;
    }
    value = param->kind == PARAM_INT ? round(value) : round_decimal(value, quantum);
    return CLAMP(value, param->low, param->high);
}

double param_to_unit(const Param *param, double value)
{
    if (param->density.kind)
        return (density_share_below(&param->density, value - param->step / 2) +
                density_share_below(&param->density, value + param->step / 2)) /
               2;
    if (!is_continuous(param) && !param->log)
        return (param_index_of(param, value) + 0.5) / param_count(param);
    double from, to;
    scaled_ends(param, &from, &to);
    double margin = param->step / 2;
    double scaled = param->log ? (log(value - margin) + log(value + margin)) / 2 : value;
    return (scaled - from) / (to - from);
}

double param_gap(const Param *param, double from, double to)
{
    return param->density.kind ? density_gap(&param->density, from, to)
                               : param_to_unit(param, to) - param_to_unit(param, from);
}

double param_moved(const Param *param, double value, double move)
{
    double moved = param_from_unit(param, param_to_unit(param, value) + move);
    if (moved != value || is_continuous(param))
        return moved;
    double index = param_index_of(param, value) + copysign(1, move);
    return param_value_at(param, CLAMP(index, 0, param_count(param) - 1));
}

double space_size(const Space *space)
{
    double size = 1;
    for (guint i = 0; i < space->n_params; i++)
        size *= param_count(&space->params[i]);
    return size;
}

bool space_default_point(const Space *space, double *point)
{
    bool any = false;
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        bool has_default = !isnan(param->default_value);
        point[i] = has_default ? param->default_value : param_from_unit(param, 0.5);
        any |= has_default;
    }
    return any;
}

bool param_has(const Param *param, double value)
{
    return value >= param->low && value <= param->high &&
           (param->step == 0 || param_value_at(param, param_index_of(param, value)) == value);
}

bool space_same_point(const Space *space, const double *a, const double *b)
{
    for (guint i = 0; i < space->n_params; i++)
        if (a[i] != b[i] && !(isnan(a[i]) && isnan(b[i])))
            return false;
    return true;
}

size_t space_key_end(const Space *space, const char *name, size_t from)
{
    for (size_t end = from;; end++) {
        end += strcspn(name + end, ".");
        if (!name[end] || !space->groups)
            return end;
        for (char **group = space->groups; *group; group++)
            if (strlen(*group) == end && strncmp(*group, name, end) == 0)
                return end;
    }
}
