/* The `parameters` of a W&B sweep file, each as the long form of one of ours. */
#include "spec/conventions/sweep.h"

#include "base/number.h"
#include "base/text.h"
#include "spec/literal.h"
#include "spec/params.h"
#include "spec/value.h"

#include <math.h>
#include <string.h>

typedef enum {
    FORM_CONSTANT,
    FORM_VALUES,
    FORM_INTEGERS,
    FORM_UNIFORM,
    FORM_LOG,         /* the bounds are values */
    FORM_EXPONENT,    /* the bounds are logarithms */
    FORM_INVERSE_LOG, /* and those of the inverse */
    FORM_NORMAL,
    FORM_LOG_NORMAL,
    FORM_BETA,
} Form;

typedef struct {
    const char *name;
    Form form;
    const char *keys[4]; /* ends with NULL */
} Distribution;

static const Distribution distributions[] = {
    {"constant", FORM_CONSTANT, {"value"}},
    {"categorical", FORM_VALUES, {"values", "probabilities"}},
    {"categorical_w_probabilities", FORM_VALUES, {"values", "probabilities"}},
    {"int_uniform", FORM_INTEGERS, {"min", "max"}},
    {"uniform", FORM_UNIFORM, {"min", "max"}},
    {"q_uniform", FORM_UNIFORM, {"min", "max", "q"}},
    {"log_uniform", FORM_EXPONENT, {"min", "max"}},
    {"q_log_uniform", FORM_EXPONENT, {"min", "max", "q"}},
    {"log_uniform_values", FORM_LOG, {"min", "max"}},
    {"q_log_uniform_values", FORM_LOG, {"min", "max", "q"}},
    {"inv_log_uniform", FORM_INVERSE_LOG, {"min", "max"}},
    {"inv_log_uniform_values", FORM_LOG, {"min", "max"}},
    {"normal", FORM_NORMAL, {"mu", "sigma"}},
    {"q_normal", FORM_NORMAL, {"mu", "sigma", "q"}},
    {"log_normal", FORM_LOG_NORMAL, {"mu", "sigma"}},
    {"q_log_normal", FORM_LOG_NORMAL, {"mu", "sigma", "q"}},
    {"beta", FORM_BETA, {"a", "b"}},
    {"q_beta", FORM_BETA, {"a", "b", "q"}},
};

static NumberText spell(double number, bool is_float)
{
    NumberText spelt = number_exact(number);
    if (is_float && !value_looks_float(spelt.text))
        g_strlcat(spelt.text, ".0", sizeof spelt.text);
    return spelt;
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

/* A copy, with what YAML 1.1 makes of each plain word spelt as Python would print it. */
static Node *copy_typed(const Node *node)
{
    if (node->kind != NODE_SCALAR) {
        Node *copy = node_new(node->kind, node->place);
        for (guint i = 0; i < node_count(node); i++) {
            const Node *item = node_at(node, i);
            if (item->key)
                node_set(copy, item->key->text, copy_typed(item));
            else
                g_ptr_array_add(copy->items, copy_typed(item));
        }
        return copy;
    }
    g_autoptr(GString) text = g_string_new(node->text);
    double number;
    if (node->quoted)
        return node_new_scalar(node->text, true, node->place);
    if (node_is_blank(node))
        g_string_assign(text, "null");
    else if (matches("^(?:yes|Yes|YES|on|On|ON)\\z", node->text))
        g_string_assign(text, "true");
    else if (matches("^(?:no|No|NO|off|Off|OFF)\\z", node->text))
        g_string_assign(text, "false");
    else if (matches("^[-+]?\\.(?:inf|Inf|INF|nan|NaN|NAN)\\z", node->text))
        g_string_replace(text, ".", "", 0); /* text, as JSON has no such number; float() reads it */
    else if (matches("^[-+]?[1-9][\\d_]*(?:\\.[\\d_]*)?\\z", node->text))
        g_string_replace(text, "_", "", 0);
    if (value_looks_float(text->str) && value_parse_number(text->str, &number))
        g_string_assign(text, spell(number, true).text);
    return node_new_scalar(text->str, false, node->place);
}

static const Node *require(const Node *given, const char *key, GError **error)
{
    const Node *item = node_get(given, key);
    if (!item)
        place_error(error, given->key->place, "'%.60s' needs '%s'", given->key->text, key);
    return item;
}

/* W&B lets a value come twice, which makes it likelier, or have no chance at all. */
static bool translate_values(const Node *given, Node *param, GError **error)
{
    const Node *values = require(given, "values", error), *odds = node_get(given, "probabilities");
    if (!values)
        return false;
    if (values->kind != NODE_LIST)
        return fail_expected(error, values, "a list");
    if (odds && (odds->kind != NODE_LIST || node_count(odds) != node_count(values)))
        return fail_expected(error, odds, "a list with a number for each value");
    Node *choices = node_set(param, "choices", node_new(NODE_LIST, values->place));
    g_autofree double *weights = g_new0(double, node_count(values) + 1);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < node_count(values); i++) {
        double weight = 1;
        if (odds && !value_number(node_at(odds, i), &weight, error))
            return false;
        if (weight == 0)
            continue;
        g_autoptr(Node) choice = copy_typed(node_at(values, i));
        g_autofree char *identity = literal_json(choice);
        double *sum = g_hash_table_lookup(seen, identity);
        if (!sum) {
            sum = &weights[node_count(choices)];
            g_hash_table_insert(seen, g_steal_pointer(&identity), sum);
            g_ptr_array_add(choices->items, g_steal_pointer(&choice));
        }
        *sum += weight;
    }
    if (!odds && node_count(choices) == node_count(values))
        return true;
    Node *list = node_set(param, "weights", node_new(NODE_LIST, (odds ? odds : values)->place));
    for (guint i = 0; i < node_count(choices); i++)
        g_ptr_array_add(list->items,
                        node_new_scalar(number_exact(weights[i]).text, false, list->place));
    return true;
}

static bool read_number(const Node *given, const char *key, double *number, bool *is_float,
                        GError **error)
{
    if (!require(given, key, error))
        return false;
    g_autoptr(Node) typed = copy_typed(node_get(given, key));
    *is_float |= typed->text && value_looks_float(typed->text);
    return (typed->text && value_parse_number(typed->text, number)) ||
           fail_expected(error, node_get(given, key), "a number");
}

/* A grid steps from `min`, and stops short of `max`. */
static bool translate_range(const Node *given, Form form, bool steps, Node *param, GError **error)
{
    double low, high, step = 1;
    bool is_float = form != FORM_INTEGERS && !(steps && node_get(given, "q"));
    if (!read_number(given, "min", &low, &is_float, error) ||
        !read_number(given, "max", &high, &is_float, error) ||
        (steps && node_get(given, "q") && !read_number(given, "q", &step, &is_float, error)))
        return false;
    const Node *min = node_get(given, "min");
    if (low > high || (steps && low == high))
        return fail_at(error, min, "the min of '%.60s' must be below its max", given->key->text);
    if (step <= 0)
        return fail_expected(error, node_get(given, "q"), "a number above 0");
    if (form == FORM_INTEGERS && (low != floor(low) || high != floor(high)))
        return fail_at(error, min, "int_uniform needs whole numbers; for floats write uniform");
    if (form == FORM_LOG && low <= 0)
        return fail_expected(error, min, "a number above 0");
    is_float &= form != FORM_INTEGERS;
    if (form == FORM_EXPONENT || form == FORM_INVERSE_LOG) {
        double from = form == FORM_EXPONENT ? low : -high, to = form == FORM_EXPONENT ? high : -low;
        if (fmax(-from, to) > log(1e100))
            return fail_at(error, min,
                           "these bounds are natural logarithms, and too large; if they are the "
                           "values, add _values to the distribution's name");
        low = exp(from);
        high = exp(to);
    }
    double count = ceil((high - low) / step - 1e-9);
    if (steps) /* half a step more, so that rounding cannot lose the last */
        high = count > 1 ? low + (count - (is_float ? 0.5 : 1)) * step : low;
    g_autoptr(GString) text = g_string_new(spell(low, is_float).text);
    if (low < high) {
        g_string_prepend(text, form >= FORM_LOG ? "log:" : "");
        g_string_append_printf(text, "..%s", spell(high, is_float).text);
        if (steps || form == FORM_INTEGERS)
            g_string_append_printf(text, ":%s", spell(step, is_float).text);
    }
    node_set(param, low < high ? "range" : "value", node_new_scalar(text->str, false, min->place));
    return true;
}

static Node *copy_or(const Node *given, const char *key, const char *otherwise)
{
    const Node *item = node_get(given, key);
    return item ? copy_typed(item) : node_new_scalar(otherwise, false, given->place);
}

static void translate_shape(const Node *given, const Distribution *distribution, Node *param)
{
    const char *key = distribution->name + (distribution->keys[2] ? strlen("q_") : 0);
    Node *pair = node_set(param, key, node_new(NODE_LIST, given->place));
    g_ptr_array_add(pair->items, copy_or(given, distribution->keys[0],
                                         distribution->form == FORM_BETA ? "1" : "0"));
    g_ptr_array_add(pair->items, copy_or(given, distribution->keys[1], "1"));
}

static const char *implied_distribution(const Node *given)
{
    const Node *min = node_get(given, "min"), *max = node_get(given, "max");
    if (node_get(given, "value") || node_get(given, "values"))
        return node_get(given, "values") ? "categorical" : "constant";
    if (!min && !max)
        return NULL;
    bool is_float = (min && min->text && value_looks_float(min->text)) ||
                    (max && max->text && value_looks_float(max->text));
    return is_float ? "uniform" : "int_uniform";
}

static const Distribution *find_distribution(const Node *given, GError **error)
{
    const char *names[G_N_ELEMENTS(distributions) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(distributions); i++)
        names[i] = distributions[i].name;
    const Node *named = node_get(given, "distribution");
    if (!named && !implied_distribution(given)) {
        value_error_expected(error, given, "value, values, min and max, or a distribution");
        return NULL;
    }
    g_autoptr(Node) implied =
        named ? NULL : node_new_scalar(implied_distribution(given), false, given->place);
    int index = value_keyword(named ? named : implied, names, error);
    for (guint i = 0; index >= 0 && i < node_count(given); i++) {
        const Node *item = node_at(given, i);
        if (item == named || g_strv_contains(distributions[index].keys, item->key->text))
            continue;
        g_autofree char *advice = text_advice(item->key->text, distributions[index].keys);
        place_error(error, item->key->place, "the distribution %s has no '%.60s'%s", names[index],
                    item->key->text, advice);
        return NULL;
    }
    return index < 0 ? NULL : &distributions[index];
}

static bool translate_parameter(const Node *given, bool is_grid, Node *param, GError **error)
{
    const Distribution *distribution = find_distribution(given, error);
    if (!distribution)
        return false;
    Form form = distribution->form;
    bool is_rounded = distribution->keys[2] != NULL;
    bool steps = is_grid && is_rounded && form == FORM_UNIFORM;
    if (is_grid && form > FORM_INTEGERS && !steps)
        return fail_at(error, given->key,
                       "a grid cannot list the %s of '%.60s'; give it values or q_uniform, or use "
                       "another method",
                       distribution->name, given->key->text);
    if (form == FORM_VALUES)
        return translate_values(given, param, error);
    if (form == FORM_CONSTANT)
        return require(given, "value", error) &&
               node_set(param, "value", copy_typed(node_get(given, "value")));
    if (form >= FORM_NORMAL)
        translate_shape(given, distribution, param);
    else if (!translate_range(given, form, steps, param, error))
        return false;
    if (is_rounded && !steps && !node_get(param, "value"))
        node_set(param, "round", copy_or(given, "q", "1.0"));
    return true;
}

static bool translate_group(const Node *given, const char *prefix, bool is_grid, Node *params,
                            Node *groups, GError **error)
{
    if (given->kind != NODE_MAP)
        return fail_expected(error, given, "lines such as 'lr: {min: 0.001, max: 0.1}'");
    for (guint i = 0; i < node_count(given); i++) {
        const Node *item = node_at(given, i), *members = node_get(item, "parameters");
        Place place = item->key->place;
        g_autofree char *name = g_strconcat(prefix, item->key->text, NULL);
        g_autofree char *inner = g_strconcat(name, ".", NULL);
        if (node_get(params, name) || node_count(params) > PARAMS_MAX)
            return fail_at(error, item->key, "'%.60s' comes twice, or after %d others; remove it",
                           name, PARAMS_MAX);
        if (members)
            g_ptr_array_add(groups->items, node_new_scalar(name, false, place));
        if (members ? !translate_group(members, inner, is_grid, params, groups, error)
                    : !translate_parameter(
                          item, is_grid, node_set(params, name, node_new(NODE_MAP, place)), error))
            return false;
    }
    return true;
}

bool sweep_translate_parameters(const Node *given, bool is_grid, Node *params, Node *groups,
                                GError **error)
{
    return translate_group(given, "", is_grid, params, groups, error);
}
