/* Importance, on functions whose answers are known. */
#include "search/importance.h"
#include "search/rng.h"
#include "spaces.h"

#define UNIT FLOATS(0, 1)

typedef double Loss(const double *point, Rng *rng);

static Importance judge(const Spec *spec, Loss *loss, guint count)
{
    guint n_params = spec->space.n_params;
    g_autoptr(Searcher) searcher = searcher_new(spec);
    g_autofree double *points = g_malloc_n(count, n_params * sizeof(double));
    g_autofree double *losses = g_new(double, count);
    Rng rng = {spec->seed};
    for (guint r = 0; r < count; r++) {
        g_assert_true(searcher_suggest(searcher, r + 1, &points[r * n_params]));
        losses[r] = loss(&points[r * n_params], &rng);
        searcher_observe(searcher, r + 1, &losses[r]);
    }
    return importance_of(&spec->space, points, losses, count, count);
}

static void assert_shares(const Spec *spec, Loss *loss, guint count, const double *expected,
                          double fit_min)
{
    Importance importance = judge(spec, loss, count);
    double total = 0;
    for (guint i = 0; i < spec->space.n_params; i++) {
        g_test_message("%u: %.3f, fit %.2f", i, importance.shares[i], importance.fit);
        if (!isnan(expected[i]))
            g_assert_cmpfloat_with_epsilon(importance.shares[i], expected[i],
                                           expected[i] == 0 ? 0.03 : 0.1);
        total += importance.shares[i];
    }
    g_assert_cmpfloat_with_epsilon(total, 1, 1e-9);
    g_assert_cmpfloat(importance.fit, >=, fit_min);
    g_free(importance.shares);
}

static double slopes(const double *point, Rng *rng G_GNUC_UNUSED)
{
    return 2 * log10(point[0]) / 4 + point[2];
}

static double diverging_slopes(const double *point, Rng *rng)
{
    return rng_unit(rng) < 0.03 ? G_MAXDOUBLE : exp(40 * slopes(point, rng));
}

static void test_shares_follow_variance(void)
{
    Spec spec = spec_of(SEARCH_RANDOM,
                        SPACE(FLOATS(1e-4, 1, .log = true), CONSTANT, UNIT, UNIT, CHOICES(40)), 1);
    const double expected[] = {0.8, 0, 0.2, 0, 0};
    assert_shares(&spec, slopes, 60, expected, 0.6);
    assert_shares(&spec, diverging_slopes, 300, expected, 0.7);
    assert_shares(&spec, slopes, 100000, expected, 0.95);
}

static double saddle(const double *point, Rng *rng G_GNUC_UNUSED)
{
    return (point[1] - 0.5) * (point[3] == 1 || point[3] == 4 ? 1 : -0.5);
}

static void test_interactions_count(void)
{
    Spec spec = spec_of(SEARCH_RANDOM, SPACE(UNIT, UNIT, INTS(1, 9), CHOICES(6)), 1);
    assert_shares(&spec, saddle, 300, (double[]){0, 0.5, 0, 0.5}, 0.8);
}

static double sgd_is_worse(const double *point, Rng *rng)
{
    return (point[2] == 0) + 0.1 * rng_unit(rng);
}

static double momentum_matters(const double *point, Rng *rng G_GNUC_UNUSED)
{
    return point[2] == 0 ? point[0] : 0.45 + 0.1 * point[1];
}

static void test_conditions(void)
{
    g_autoptr(Spec) spec = spec_with_rules(
        SEARCH_RANDOM, "m: {range: 0.0..1.0, when: opt == 'sgd'}, x: 0.0..1.0, opt: [sgd, adam]",
        "");
    assert_shares(spec, sgd_is_worse, 200, (double[]){0, 0, 1}, 0.6);
    Importance importance = judge(spec, momentum_matters, 200);
    g_assert_cmpfloat(importance.shares[0], >, 2 * importance.shares[1]);
    g_free(importance.shares);
}

static double noisy_bowl(const double *point, Rng *rng)
{
    return pow(point[1] - 0.3, 2) + pow(point[4] - 0.7, 2) + 0.002 * rng_bell(rng);
}

static void test_crowded_results(void)
{
    Spec spec = spec_of(SEARCH_TPE, SPACE(UNIT, UNIT, UNIT, CHOICES(4), UNIT), 1);
    assert_shares(&spec, noisy_bowl, 400, (double[]){0, NAN, 0, 0, NAN}, 0.7);
}

static void test_many_parameters(void)
{
    enum { PARAMS = 200 };
    g_autofree Param *params = g_new(Param, PARAMS);
    double expected[PARAMS] = {[1] = 0.5, [4] = 0.5};
    for (guint i = 0; i < PARAMS; i++)
        params[i] = UNIT;
    Spec spec = spec_of(SEARCH_RANDOM, (Space){params, PARAMS, NULL}, 1);
    assert_shares(&spec, noisy_bowl, 200, expected, 0.7);
}

static double noise(const double *point G_GNUC_UNUSED, Rng *rng)
{
    return rng_unit(rng);
}

static void test_noise_has_no_fit(void)
{
    enum { SEEDS = 20 };
    for (guint count = IMPORTANCE_RESULTS_MIN; count < 200; count *= 4) {
        double total = 0;
        for (guint seed = 0; seed < SEEDS; seed++) {
            Spec spec = spec_of(SEARCH_RANDOM, SPACE(UNIT, UNIT, CHOICES(5)), seed);
            Importance importance = judge(&spec, noise, count);
            total += importance.fit;
            g_free(importance.shares);
        }
        g_assert_cmpfloat(total / SEEDS, <, 0.05);
    }
}

static double level(const double *point G_GNUC_UNUSED, Rng *rng G_GNUC_UNUSED)
{
    return 3;
}

static void test_ties_have_no_shares(void)
{
    Spec spec = spec_of(SEARCH_RANDOM, SPACE(UNIT, SWITCH), 1);
    Importance importance = judge(&spec, level, 20);
    g_assert_true(importance.shares[0] == 0 && importance.shares[1] == 0 && importance.fit == 0);
    g_free(importance.shares);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/importance/shares-follow-variance", test_shares_follow_variance);
    g_test_add_func("/importance/interactions-count", test_interactions_count);
    g_test_add_func("/importance/conditions", test_conditions);
    g_test_add_func("/importance/crowded-results", test_crowded_results);
    g_test_add_func("/importance/many-parameters", test_many_parameters);
    g_test_add_func("/importance/noise-has-no-fit", test_noise_has_no_fit);
    g_test_add_func("/importance/ties-have-no-shares", test_ties_have_no_shares);
    return g_test_run();
}
