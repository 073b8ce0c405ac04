#include "spec/distribution.h"

#include "base/number.h"
#include "spec/density.h"
#include "spec/value.h"

#include <math.h>

/* In standard deviations. Two draws in a billion lie beyond the first. A searcher that climbs also
 * tries the very ends, which should be values that the user had in mind. */
#define REACH_DRAWN 6.0
#define REACH_CLIMBED 3.0

#define SIZE_MAX_OF_END 1e100
#define BETA_MIN 0.01
#define BETA_MAX 1e4
#define MULTIPLE_MAX 1e9 /* keeps space.c's arithmetic exact */

static const char *const density_keys[] = {
    [DENSITY_NORMAL] = "normal", [DENSITY_LOG_NORMAL] = "log_normal", [DENSITY_BETA] = "beta"};

const Node *distribution_find(const Node *map)
{
    const Node *found = NULL;
    for (DensityKind kind = DENSITY_NORMAL; !found && kind <= DENSITY_BETA; kind++)
        found = node_get(map, density_keys[kind]);
    return found;
}

bool distribution_read(Param *param, const Node *node, bool is_drawn, GError **error)
{
    Density *density = &param->density;
    *density = (Density){DENSITY_NORMAL, .reach = is_drawn ? REACH_DRAWN : REACH_CLIMBED};
    while (density->kind < DENSITY_BETA &&
           !g_str_equal(density_keys[density->kind], node->key->text))
        density->kind++;
    bool is_beta = density->kind == DENSITY_BETA;
    if (node->kind != NODE_LIST || node_count(node) != 2)
        return fail_expected(error, node, is_beta ? "[A, B]" : "[MEAN, STANDARD DEVIATION]");
    if (!value_number(node_at(node, 0), &density->a, error) ||
        !value_number(node_at(node, 1), &density->b, error))
        return false;
    if (is_beta &&
        (fmin(density->a, density->b) < BETA_MIN || fmax(density->a, density->b) > BETA_MAX))
        return fail_at(error, node, "the beta of '%s' needs two numbers from %g to %g", param->name,
                       BETA_MIN, BETA_MAX);
    if (density->b < 1e-9 * (density->kind == DENSITY_LOG_NORMAL ? 1 : fabs(density->a)) ||
        density->b < 1 / SIZE_MAX_OF_END)
        return fail_at(error, node_at(node, 1),
                       "the deviation of '%s' must be above 0, and at least a billionth of its "
                       "mean",
                       param->name);
    param->kind = PARAM_FLOAT;
    param->low = is_beta ? 0 : density_quantile(density, 0);
    param->high = is_beta ? 1 : density_quantile(density, 1);
    if (fmax(-param->low, param->high) > SIZE_MAX_OF_END ||
        (density->kind == DENSITY_LOG_NORMAL && param->low < 1 / SIZE_MAX_OF_END))
        return fail_at(
            error, node, "'%s' would go past the limits of 1e-100 and 1e100%s", param->name,
            density->kind == DENSITY_NORMAL ? "" : "; both numbers are of its logarithm");
    return true;
}

/* 3 * 0.1 as 0.3. */
static double multiple_of(double count, double step)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", count * step), NULL) + 0.0;
}

bool distribution_read_round(Param *param, const Node *node, GError **error)
{
    double step;
    if (!value_number(node, &step, error))
        return false;
    if (step <= 0)
        return fail_expected(error, node, "a number above 0");
    if (!param_is_range(param) || param->step != (param->kind == PARAM_INT))
        return fail_at(error, node, "only a distribution, or a range with no step, can be rounded");
    if (param->density.kind == DENSITY_NONE)
        param->density = param->log
                             ? (Density){DENSITY_LOG_UNIFORM, log(param->low), log(param->high), 0}
                             : (Density){DENSITY_UNIFORM, param->low, param->high, 0};
    /* A multiple that only the very end rounds to would never be drawn. */
    double first = floor(param->low / step + 0.5), last = ceil(param->high / step - 0.5);
    if (param->density.kind == DENSITY_LOG_NORMAL &&
        density_share_below(&param->density, MULTIPLE_MAX * step) > 0.99)
        last = fmin(last, MULTIPLE_MAX);
    param->kind = value_looks_float(node->text) ? PARAM_FLOAT : PARAM_INT;
    double largest = fmax(-first, last);
    if (largest > MULTIPLE_MAX || (param->kind == PARAM_INT && largest * step > 1e15))
        return fail_at(error, node, "'%s' is too wide to round so finely; leave the rounding out",
                       param->name);
    if (first >= last)
        return fail_at(error, node, "every value of '%s' would be rounded to %s; round more finely",
                       param->name, number_exact(multiple_of(first, step)).text);
    param->low = multiple_of(first, step);
    param->high = multiple_of(last, step);
    param->step = step;
    param->log = false;
    return true;
}

bool distribution_read_weights(Param *param, const Node *node, GError **error)
{
    if (node->kind != NODE_LIST || node_count(node) != param->n_choices)
        return fail_at(error, node, "'%s' needs a list of %u numbers here, one for each choice",
                       param->name, param->n_choices);
    double sum = 0;
    for (guint i = 0; i < param->n_choices; i++) {
        double *weight = &param->choices[i].weight;
        if (!value_number(node_at(node, i), weight, error))
            return false;
        if (*weight <= 0 || *weight > SIZE_MAX_OF_END)
            return fail_expected(error, node_at(node, i), "a weight above 0");
        sum += *weight;
    }
    for (guint i = 0; i < param->n_choices; i++)
        param->choices[i].weight /= sum;
    return true;
}

void distribution_describe(GString *out, const Density *density)
{
    NumberText a = number_brief(density->a), b = number_brief(density->b);
    if (density->kind == DENSITY_BETA)
        g_string_append_printf(out, "beta with a %s and b %s", a.text, b.text);
    else if (density->kind == DENSITY_NORMAL || density->kind == DENSITY_LOG_NORMAL)
        g_string_append_printf(out, "%snormal with mean %s and deviation %s",
                               density->kind == DENSITY_NORMAL ? "" : "its log ", a.text, b.text);
    else if (density->kind == DENSITY_UNIFORM)
        g_string_append_printf(out, "uniform from %s to %s", a.text, b.text);
    else
        g_string_append_printf(out, "log scale from %s to %s", number_brief(exp(density->a)).text,
                               number_brief(exp(density->b)).text);
}
