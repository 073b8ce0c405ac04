#include "loading.h"

#include <math.h>

static void test_steps_are_clean_decimals(void)
{
    static const struct {
        const char *range;
        double count, values[5];
    } cases[] = {
        {"0.1..0.5:0.1", 5, {0.1, 0.2, 0.3, 0.4, 0.5}},
        {"-0.3..0.1:0.1", 5, {-0.3, -0.2, -0.1, 0, 0.1}},
        {"0..1:0.3", 4, {0, 0.3, 0.6, 0.9}},
        {"1e-30..3e-30:1e-30", 3, {1e-30, 2e-30, 3e-30}},
        {"1000.1..1000.4:0.1", 4, {1000.1, 1000.2, 1000.3, 1000.4}},
        {"0..100:30", 4, {0, 30, 60, 90}},
        {"-1..1", 3, {-1, 0, 1}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Spec) spec = load_param(cases[i].range);
        const Param *x = spec->space.params;
        g_assert_cmpfloat(param_count(x), ==, cases[i].count);
        for (int j = 0; j < cases[i].count; j++) {
            g_assert_cmpfloat(param_value_at(x, j), ==, cases[i].values[j]);
            g_assert_cmpfloat(param_index_of(x, cases[i].values[j]), ==, j);
        }
    }
}

static void test_every_decimal_step_reaches_its_end(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 20000; i++) {
        double scale = pow(10, g_rand_int_range(random, 0, 12));
        int low = g_rand_int_range(random, -100000, 100000), step = g_rand_int_range(random, 1, 99);
        int steps = g_rand_int_range(random, 1, 1000), index = g_rand_int_range(random, 0, steps);
        Param x = {.low = low / scale, .high = (low + steps * step) / scale, .step = step / scale};
        g_assert_cmpfloat(param_count(&x), ==, steps + 1);
        g_assert_cmpfloat(param_value_at(&x, index), ==, (low + index * step) / scale);
    }
}

static void test_units_give_short_legal_values(void)
{
    static const char *const ranges[] = {"0.5..0.99",    "log:1e-5..1e-1", "log:1..512",
                                         "-5.0..5.0",    "0..100:5",       "log:1e-90..1e90",
                                         "0.0..1.0:0.05"};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        g_autoptr(Spec) spec = load_param(ranges[i]);
        const Param *x = spec->space.params;
        g_assert_cmpfloat(param_from_unit(x, 0), ==, x->low);
        g_assert_cmpfloat(param_from_unit(x, 1), ==, x->high);
        for (int j = 0; j < 2000; j++) {
            double value = param_from_unit(x, g_rand_double(random));
            g_autofree char *nine_digits = g_strdup_printf("%.9g", value);
            g_assert_true(value >= x->low && value <= x->high);
            g_assert_cmpfloat(g_ascii_strtod(nine_digits, NULL), ==, value);
            g_assert_cmpfloat(param_from_unit(x, param_to_unit(x, value)), ==, value);
        }
    }
}

static void test_shares_of_the_unit_interval(void)
{
    g_autoptr(Spec) even = load_param("1..4");
    g_autoptr(Spec) logs = load_param("log:1..4");
    int even_counts[5] = {0}, log_counts[5] = {0};
    for (int i = 0; i < 1000; i++) {
        even_counts[(int)param_from_unit(even->space.params, (i + 0.5) / 1000)]++;
        log_counts[(int)param_from_unit(logs->space.params, (i + 0.5) / 1000)]++;
    }
    for (int value = 1; value <= 4; value++) {
        g_assert_cmpint(even_counts[value], ==, 250);
        double share = log((value + 0.5) / (value - 0.5)) / log(9);
        g_assert_cmpfloat_with_epsilon(log_counts[value], 1000 * share, 1.01);
    }
}

/* Searchers go to and fro between a value and its unit, which must neither drift nor leave the
 * range. */
static void test_distributions_are_inverted(void)
{
    static const char *const forms[] = {
        "normal: [1e6, 0.01]",          "normal: [0, 3], round: 2",
        "log_normal: [-7, 5]",          "log_normal: [0, 4], round: 1",
        "beta: [0.01, 0.01]",           "beta: [1e4, 1e4]",
        "beta: [2, 5], round: 0.1",     "range: log:0.1..9, round: 2",
        "range: -1.0..1.0, round: 0.3",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autofree char *text = g_strdup_printf(BASE "parameters: {x: {%s}}", forms[i]);
        g_autoptr(Spec) spec = must_load(text, "--trials 1 --search random");
        const Param *x = spec->space.params;
        double previous = -INFINITY;
        for (int n = 0; n <= 200; n++) {
            double value = param_from_unit(x, n / 200.0);
            double again = param_from_unit(x, param_to_unit(x, value));
            g_assert_true(param_has(x, value));
            g_assert_cmpfloat(value, >=, previous);
            g_assert_cmpfloat(fabs(again - value), <=, 1e-6 * fabs(value));
            previous = value;
        }
    }
    g_autoptr(Spec) normal =
        must_load(BASE "parameters: {x: {normal: [1, 2]}}", "--trials 1 --search random");
    g_assert_cmpfloat_with_epsilon(param_from_unit(normal->space.params, 0.975), 1 + 2 * 1.959964,
                                   1e-5);
    g_autoptr(Spec) beta = must_load(BASE "parameters: {x: {beta: [2, 1]}}", "--trials 1");
    g_assert_cmpfloat_with_epsilon(param_from_unit(beta->space.params, 0.81), 0.9, 1e-7);
}

static void test_size_and_default_point(void)
{
    double point[3];
    g_autoptr(Spec) finite = must_load(BASE "parameters: {a: 1..3, b: on/off, c: 7}", NULL);
    g_assert_cmpfloat(space_size(&finite->space), ==, 6);
    g_assert_false(space_default_point(&finite->space, point));

    g_autoptr(Spec) spec = must_load(BASE, "--default b=0.001 --param a=log:1e-4..1 --trials 1 "
                                           "--param b=1,1e-3,1e-4 --param c=0.1..0.5:0.1 "
                                           "--default c=0.3");
    g_assert_true(isinf(space_size(&spec->space)));
    g_assert_true(space_default_point(&spec->space, point));
    g_assert_cmpfloat(point[0], ==, 0.01);
    g_assert_cmpstr(spec->space.params[1].choices[(int)point[1]].text, ==, "1e-3");
    g_assert_cmpfloat(point[2], ==, 0.3);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/space/clean-steps", test_steps_are_clean_decimals);
    g_test_add_func("/space/any-decimal-step", test_every_decimal_step_reaches_its_end);
    g_test_add_func("/space/units", test_units_give_short_legal_values);
    g_test_add_func("/space/shares", test_shares_of_the_unit_interval);
    g_test_add_func("/space/distributions", test_distributions_are_inverted);
    g_test_add_func("/space/size-and-default", test_size_and_default_point);
    return g_test_run();
}
