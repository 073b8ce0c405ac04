/* What sets each kind apart. */
#include "spaces.h"

#include "search/rng.h"
#include "search/tally.h"

enum { SEEDS = 15, PARAMS_MAX = 8 };

/* The first points in a unit cube: [point][dimension]. */
static double *fill_cube(SearchKind kind, guint n_dimensions, guint n_points, guint64 seed)
{
    g_autofree Param *params = g_new(Param, n_dimensions);
    for (guint i = 0; i < n_dimensions; i++)
        params[i] = FLOATS(0, 1);
    Spec spec = spec_of(kind, (Space){params, n_dimensions, NULL}, seed);
    g_autoptr(Searcher) searcher = searcher_new(&spec);
    double *points = g_new(double, (gsize)n_points *n_dimensions);
    for (guint i = 0; i < n_points; i++)
        g_assert_true(searcher_suggest(searcher, i + 1, &points[i * n_dimensions]));
    return points;
}

static void assert_described(Spec spec, const char *expected)
{
    g_autofree char *description = search_describe(&spec);
    g_assert_cmpstr(description, ==, expected);
}

static void test_auto_says_what_it_picks(void)
{
    Spec spec = spec_of(SEARCH_AUTO, SPACE(FLOATS(0, 1), CONSTANT, INTS(1, 99)), 1);
    spec.repeats = 1;
    g_assert_true(search_learns(&spec));
    assert_described(spec, "gp, then cmaes from trial 400");
    spec.budget.trials = 399;
    assert_described(spec, "gp");
    spec.budget.trials = 2000;
    spec.repeats = 3;
    spec.space.params[1] = CHOICES(20);
    assert_described(spec, "gp, then tpe from trial 1198");

    enum { WIDE = 65 };
    g_autofree Param *switches = g_new(Param, WIDE);
    for (guint i = 0; i < WIDE; i++)
        switches[i] = SWITCH;
    spec.space = (Space){switches, WIDE, NULL};
    assert_described(spec, "tpe");
    spec.search = SEARCH_SOBOL;
    assert_described(spec, "sobol");
    g_assert_false(search_learns(&spec));
}

static void test_grid_order(void)
{
    Spec spec = spec_of(SEARCH_GRID, SPACE(INTS(1, 2), FLOATS(0.1, 0.3, .step = 0.1)), 1);
    const double expected[][2] = {{1, 0.1}, {1, 0.2}, {1, 0.3}, {2, 0.1}, {2, 0.2}, {2, 0.3}};
    g_autoptr(Searcher) searcher = searcher_new(&spec);
    for (guint i = 0; i < G_N_ELEMENTS(expected); i++) {
        double point[2];
        g_assert_true(searcher_suggest(searcher, i + 1, point));
        g_assert_cmpmem(point, sizeof point, expected[i], sizeof point);
    }
}

static void test_random_is_uniform(void)
{
    enum { POINTS = 16000, SIDE = 4 };
    g_autofree double *points = fill_cube(SEARCH_RANDOM, 2, POINTS, 1);
    guint counts[SIDE * SIDE] = {0};
    for (guint i = 0; i < POINTS; i++)
        counts[(guint)(points[2 * i] * SIDE) * SIDE + (guint)(points[2 * i + 1] * SIDE)]++;
    for (guint box = 0; box < G_N_ELEMENTS(counts); box++)
        g_assert_cmpfloat_with_epsilon(counts[box], 1000, 120);
}

static void test_sobol_stratifies_every_dimension(void)
{
    enum { DIMENSIONS = 1200, POINTS = 32 };
    g_autofree double *points = fill_cube(SEARCH_SOBOL, DIMENSIONS, POINTS, 1);
    for (guint d = 0; d < DIMENSIONS; d++) {
        guint32 filled = 0;
        for (guint i = 0; i < POINTS; i++)
            filled |= 1U << (guint)(points[i * DIMENSIONS + d] * POINTS);
        g_assert_cmphex(filled, ==, G_MAXUINT32);
    }
}

/* Constants take no dimension, and the first two put one point in each box of every shape. */
static void test_sobol_stratifies_jointly(void)
{
    enum { BITS = 8, POINTS = 1 << BITS };
    Spec spec = spec_of(SEARCH_SOBOL, SPACE(CONSTANT, FLOATS(0, 1), CONSTANT, FLOATS(0, 1)), 2);
    g_autoptr(Searcher) searcher = searcher_new(&spec);
    guint counts[BITS + 1][POINTS] = {0};
    for (guint trial = 1; trial <= POINTS; trial++) {
        double point[4];
        g_assert_true(searcher_suggest(searcher, trial, point));
        for (int bits = 0; bits <= BITS; bits++) {
            guint row = ldexp(point[1], bits), column = ldexp(point[3], BITS - bits);
            g_assert_cmpuint(++counts[bits][column << bits | row], ==, 1);
        }
    }
}

/* The squared wrap-around discrepancy (Hickernell 1998), averaged over pairs of dimensions. */
static double pair_discrepancy(SearchKind kind, guint n_dimensions, guint n_points)
{
    g_autofree double *points = fill_cube(kind, n_dimensions, n_points, 1);
    double total = 0;
    for (guint i = 0; i < n_points; i++) {
        for (guint j = 0; j < n_points; j++) {
            double sum = 0;
            for (guint d = 0; d < n_dimensions; d++) {
                double gap = fabs(points[i * n_dimensions + d] - points[j * n_dimensions + d]);
                double kernel = 1.5 - gap * (1 - gap);
                total += sum * kernel;
                sum += kernel;
            }
        }
    }
    return total / (n_dimensions * (n_dimensions - 1) / 2.0) / pow(n_points, 2) - 16.0 / 9;
}

static void test_sobol_is_more_even_than_random(void)
{
    const guint dimensions[] = {3, 10, 40, 200};
    for (guint i = 0; i < G_N_ELEMENTS(dimensions); i++)
        g_assert_cmpfloat(pair_discrepancy(SEARCH_SOBOL, dimensions[i], 128), <,
                          pair_discrepancy(SEARCH_RANDOM, dimensions[i], 128) / 5);
}

/* Each is 0 at its best; NAN stands for a failure. */
typedef double (*Loss)(const double *point);

static double numeric_loss(const double *x)
{
    return pow(x[0] - 0.2, 2) + pow(x[1] - 0.7, 2) + pow(x[2] - x[0], 2) + pow(x[3] - 0.9, 2);
}

/* A high learning rate diverges, and a wide model runs out of memory. */
static double training_loss(const double *x)
{
    if (x[1] > 300)
        return NAN;
    if (x[0] > 0.05)
        return 1e300;
    return pow(log10(x[0]) + 3, 2) + pow(log10(x[1] / 200), 2) + (x[2] != 1) + fabs(x[3] - 6) / 4;
}

static double categorical_loss(const double *x)
{
    return (x[0] != 3) + (x[1] != 0) + (x[2] != 2) + (x[3] != 1) + (x[4] != 3) + (x[5] != 1);
}

/* Means over seeds. */
typedef struct {
    double best, failed_share, skipped;
} Outcome;

static Outcome outcome_of(Spec spec, Loss loss_of, guint n_trials)
{
    Outcome mean = {0};
    for (guint seed = 0; seed < SEEDS; seed++) {
        spec.seed = seed;
        g_autoptr(Searcher) searcher = searcher_of(&spec);
        double best = INFINITY, point[PARAMS_MAX];
        for (guint trial = 1; trial <= n_trials; trial++) {
            g_assert_true(searcher_suggest(searcher, trial, point));
            double loss = loss_of(point);
            searcher_observe(searcher, trial, isnan(loss) ? NULL : &loss);
            best = fmin(best, loss);
            mean.failed_share += isnan(loss) ? 1.0 / n_trials / SEEDS : 0;
        }
        mean.best += best / SEEDS;
        mean.skipped += searcher_skipped(searcher) / SEEDS;
    }
    return mean;
}

static double mean_best(SearchKind kind, Space space, Loss loss_of, guint n_trials)
{
    return outcome_of(spec_of(kind, space, 0), loss_of, n_trials).best;
}

static void test_tpe_learns(void)
{
    const struct {
        Space space;
        Loss loss;
    } tasks[] = {
        {SPACE(FLOATS(0, 1), FLOATS(0, 1), FLOATS(0, 1), FLOATS(0, 1)), numeric_loss},
        {SPACE(FLOATS(1e-6, 1, .log = true), INTS(8, 1024, .log = true), CHOICES(3),
               CHOICES(9, .ordered = true)),
         training_loss},
        {SPACE(CHOICES(4), CHOICES(4), CHOICES(4), CHOICES(4), CHOICES(4), SWITCH),
         categorical_loss},
    };
    for (guint i = 0; i < G_N_ELEMENTS(tasks); i++)
        g_assert_cmpfloat(mean_best(SEARCH_TPE, tasks[i].space, tasks[i].loss, 80), <,
                          mean_best(SEARCH_RANDOM, tasks[i].space, tasks[i].loss, 80) / 3);
}

static void test_tpe_learns_past_its_caps(void)
{
    Space space = SPACE(FLOATS(0, 1), FLOATS(0, 1), FLOATS(0, 1), FLOATS(0, 1));
    g_assert_cmpfloat(mean_best(SEARCH_TPE, space, numeric_loss, 600), <,
                      mean_best(SEARCH_TPE, space, numeric_loss, 200) / 3);
}

/* The first choice looks best almost everywhere, but the second hides the optimum. */
static double deceptive_loss(const double *x)
{
    return x[0] == 0 ? 1 + pow(x[1] - 0.2, 2) : fabs(x[1] - 0.8) < 0.025 ? 0 : 2;
}

static void test_tpe_leaves_a_local_optimum(void)
{
    Space space = SPACE(CHOICES(2), FLOATS(0, 1));
    g_assert_cmpfloat(mean_best(SEARCH_TPE, space, deceptive_loss, 1500), ==, 0);
}

/* Each branch has its own parameters, and the second holds the optimum. */
static double branching_loss(const double *x)
{
    double shared = pow(x[5] - 0.6, 2);
    if (x[0] == 0)
        return shared + 0.1 + pow(x[1] - 0.9, 2) + pow(x[2] - 0.9, 2);
    return shared + (x[0] == 1 ? pow(x[3] - 0.2, 2) + pow(x[4] - 0.7, 2) : 0.3);
}

static void test_tpe_learns_with_conditions(void)
{
    g_autoptr(Spec) spec = spec_with_rules(
        SEARCH_TPE,
        "opt: [a, b, c], a1: {range: 0.0..1.0, when: opt == 'a'}, "
        "a2: {range: 0.0..1.0, when: opt == 'a'}, b1: {range: 0.0..1.0, when: opt == 'b'}, "
        "b2: {range: 0.0..1.0, when: opt == 'b'}, x: 0.0..1.0",
        "");
    double tpe = outcome_of(*spec, branching_loss, 150).best;
    spec->search = SEARCH_RANDOM;
    g_assert_cmpfloat(tpe, <, outcome_of(*spec, branching_loss, 150).best / 2);
}

/* Larger is better, until width times batch runs out of memory. */
static double memory_loss(const double *x)
{
    return x[0] * x[1] > 1 << 14 ? NAN
                                 : 18 / log2(x[0] * x[0] * x[1]) + pow(log10(x[2]) + 3, 2) / 10;
}

static void test_tpe_avoids_failures(void)
{
    Space space = SPACE(INTS(32, 2048, .log = true), INTS(16, 512, .log = true),
                        FLOATS(1e-5, 0.1, .log = true));
    Outcome tpe = outcome_of(spec_of(SEARCH_TPE, space, 0), memory_loss, 100);
    Outcome random = outcome_of(spec_of(SEARCH_RANDOM, space, 0), memory_loss, 100);
    g_test_message("failed: %g against %g", tpe.failed_share, random.failed_share);
    g_assert_cmpfloat(tpe.failed_share, <, random.failed_share / 2);
    g_assert_cmpfloat(tpe.best, <, random.best);
}

static double larger_is_better(const double *x)
{
    return -x[0];
}

/* Half of the space is unfit, and the optimum is at its edge. */
static void test_only_choices_are_skipped(void)
{
    enum { TRIALS = 100 };
    g_autoptr(Spec) spec = spec_with_rules(SEARCH_RANDOM, "a: 4.0..12.0", "resources: {cpus: a}");
    g_assert_cmpfloat_with_epsilon(outcome_of(*spec, larger_is_better, TRIALS).skipped, TRIALS, 15);
    spec->search = SEARCH_TPE;
    Outcome tpe = outcome_of(*spec, larger_is_better, TRIALS);
    g_assert_cmpfloat(tpe.skipped, >, 0);
    g_assert_cmpfloat(tpe.skipped, <, 1.2 * TRIALS);
    g_assert_cmpfloat(tpe.best, <, -7.99);
}

static void test_grid_skips_only_what_it_passes(void)
{
    g_autoptr(Spec) spec =
        spec_with_rules(SEARCH_GRID, "k: 1..9, a: 8..9, j: 1..3", "resources: {cpus: a}");
    g_assert_cmpfloat(outcome_of(*spec, larger_is_better, 3).skipped, ==, 0);
    g_assert_cmpfloat_with_epsilon(outcome_of(*spec, larger_is_better, 7).skipped, 6, 1e-9);
}

static void test_tally_is_exact_then_close(void)
{
    const guint counts[] = {TALLY_EXACT_MAX, 10 * TALLY_EXACT_MAX};
    for (guint i = 0; i < G_N_ELEMENTS(counts); i++) {
        Tally tally;
        tally_init(&tally);
        for (guint n = 0; n < 2 * counts[i]; n++)
            tally_add(&tally, rng_mix(n % counts[i]));
        g_assert_cmpfloat_with_epsilon(tally_count(&tally), counts[i],
                                       i == 0 ? 0.5 : 0.02 * counts[i]);
        g_assert_cmpuint(g_hash_table_size(tally.kept), <=, TALLY_EXACT_MAX);
        tally_clear(&tally);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/search/auto-says-what-it-picks", test_auto_says_what_it_picks);
    g_test_add_func("/search/grid/order", test_grid_order);
    g_test_add_func("/search/random/is-uniform", test_random_is_uniform);
    g_test_add_func("/search/sobol/stratifies-every-dimension",
                    test_sobol_stratifies_every_dimension);
    g_test_add_func("/search/sobol/stratifies-jointly", test_sobol_stratifies_jointly);
    g_test_add_func("/search/sobol/is-more-even-than-random", test_sobol_is_more_even_than_random);
    g_test_add_func("/search/tpe/learns", test_tpe_learns);
    g_test_add_func("/search/tpe/learns-past-its-caps", test_tpe_learns_past_its_caps);
    g_test_add_func("/search/tpe/leaves-a-local-optimum", test_tpe_leaves_a_local_optimum);
    g_test_add_func("/search/tpe/learns-with-conditions", test_tpe_learns_with_conditions);
    g_test_add_func("/search/tpe/avoids-failures", test_tpe_avoids_failures);
    g_test_add_func("/search/only-choices-are-skipped", test_only_choices_are_skipped);
    g_test_add_func("/search/grid/skips-only-what-it-passes", test_grid_skips_only_what_it_passes);
    g_test_add_func("/search/tally-is-exact-then-close", test_tally_is_exact_then_close);
    return g_test_run();
}
