/* What CMA-ES achieves. Its contract is checked with the other kinds'. */
#include "search/strategy.h"
#include "spaces.h"

enum { PARAMS_MAX = 80, RUNNING_MAX = 32, SEEDS = 3 };

#define REAL FLOATS(-5, 5)
#define SIX_REALS SPACE(REAL, REAL, REAL, REAL, REAL, REAL)

/* NAN stands for a failure. */
typedef double Loss(const double *point, guint n);

typedef struct {
    Loss *loss;
    guint n_trials, n_running;
    double noise;
} Task;

/* The least loss, without its noise. Results come in any order. */
static double run(Searcher *searcher, const Spec *spec, Task task)
{
    guint running[RUNNING_MAX], slots = MAX(task.n_running, 1);
    double losses[RUNNING_MAX], point[PARAMS_MAX], best = INFINITY;
    Rng rng = {spec->seed};
    for (guint trial = 1; trial <= task.n_trials; trial++) {
        guint slot = trial <= slots ? trial - 1 : rng_bits(&rng) % slots;
        if (trial > slots)
            searcher_observe(searcher, running[slot], isnan(losses[slot]) ? NULL : &losses[slot]);
        g_assert_true(searcher_suggest(searcher, trial, point));
        double loss = task.loss(point, spec->space.n_params);
        best = fmin(best, loss);
        running[slot] = trial;
        losses[slot] = loss + task.noise * rng_bell(&rng);
    }
    return best;
}

/* For most seeds. */
static void assert_reaches(Spec spec, Task task, double target)
{
    guint n_reached = 0;
    for (spec.seed = 1; spec.seed <= SEEDS; spec.seed++) {
        g_autoptr(Searcher) searcher = searcher_new(&spec);
        double best = run(searcher, &spec, task);
        g_test_message("%g", best);
        n_reached += best < target;
    }
    g_assert_cmpuint(n_reached, >, SEEDS / 2);
}

static Spec over(Space space)
{
    return spec_of(SEARCH_CMAES, space, 1);
}

static double sphere(const double *point, guint n)
{
    double sum = 0;
    for (guint i = 0; i < n; i++)
        sum += isnan(point[i]) ? 1 : pow(point[i] - 2, 2);
    return sum;
}

/* Its axes are not the parameters'. */
static double ellipsoid(const double *point, guint n)
{
    double sum = 0, partial = 0;
    for (guint i = 0; i < n; i++) {
        partial += point[i] - 1;
        sum += pow(1e4, i / (n - 1.0)) * partial * partial;
    }
    return sum;
}

static void test_learns_a_slanted_valley(void)
{
    assert_reaches(over(SIX_REALS), (Task){ellipsoid, .n_trials = 2000}, 1e-6);
}

static void test_late_results_count(void)
{
    assert_reaches(over(SIX_REALS), (Task){ellipsoid, .n_trials = 3000, .n_running = 8}, 1e-6);
    assert_reaches(over(SIX_REALS), (Task){sphere, .n_trials = 2000, .n_running = 32}, 1e-4);
}

static void test_mixed_kinds(void)
{
    Space space = SPACE(INTS(-10, 10), INTS(1, 1000, .log = true), FLOATS(0, 5, .step = 0.5), REAL,
                        CHOICES(6), CHOICES(4), CHOICES(7, .ordered = true), REAL);
    assert_reaches(over(space), (Task){sphere, .n_trials = 1200}, 1e-6);
}

static void test_optimum_at_bounds(void)
{
    Space space = SPACE(FLOATS(-1, 2), FLOATS(2, 9, .log = true), SWITCH, REAL, REAL);
    assert_reaches(over(space), (Task){sphere, .n_trials = 800}, 1 + 1e-6);
}

/* The corner itself scores 0.0144. */
static void test_optimum_just_inside_a_corner(void)
{
    const Param low = FLOATS(1.94, 4), high = FLOATS(0, 2.06);
    assert_reaches(over(SPACE(low, high, low, high)), (Task){sphere, .n_trials = 1200}, 1e-6);
}

static void test_rules(void)
{
    g_autoptr(Spec) spec = spec_with_rules(
        SEARCH_CMAES, "x: -5.0..5.0, y: -5.0..5.0, k: 0..4, m: {range: -5.0..5.0, when: k > 1}",
        "constraints: [x + y <= 2]");
    assert_reaches(*spec, (Task){sphere, .n_trials = 800}, 2 + 1e-3);
}

static double cliff(const double *point, guint n)
{
    return point[0] > 2 || point[1] < 1 ? NAN : sphere(point, n);
}

static void test_failures_and_noise(void)
{
    assert_reaches(over(SIX_REALS), (Task){cliff, .n_trials = 1500}, 1e-4);
    assert_reaches(over(SIX_REALS), (Task){sphere, .n_trials = 3000, .noise = 1}, 0.05);
}

static double ripples(const double *point, guint n)
{
    double sum = sphere(point, n);
    for (guint i = 0; i < n; i++)
        sum += 10 - 10 * cos(2 * G_PI * point[i]);
    return sum;
}

static void test_restarts_leave_local_optima(void)
{
    assert_reaches(over(SPACE(REAL, REAL, REAL)), (Task){ripples, .n_trials = 10000}, 1e-3);
}

static void test_many_parameters(void)
{
    g_autofree Param *params = g_new(Param, PARAMS_MAX);
    for (guint i = 0; i < PARAMS_MAX; i++)
        params[i] = REAL;
    assert_reaches(over((Space){params, PARAMS_MAX, NULL}), (Task){sphere, .n_trials = 4000}, 0.1);
}

static void test_starts_from_lessons(void)
{
    Spec spec = over(SIX_REALS), teacher = spec_of(SEARCH_TPE, spec.space, 2);
    g_autoptr(Searcher) earlier = searcher_new(&teacher);
    g_autoptr(Searcher) taught = searcher_new(&spec);
    double point[6], best = INFINITY;
    for (guint trial = 1; trial <= 200; trial++) {
        g_assert_true(searcher_suggest(earlier, trial, point));
        double loss = sphere(point, 6);
        best = MIN(best, loss);
        searcher_observe(earlier, trial, &loss);
        searcher_teach(taught, point, &loss, true);
    }
    g_assert_cmpfloat(run(taught, &spec, (Task){sphere, .n_trials = 150}), <, best / 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cmaes/learns-a-slanted-valley", test_learns_a_slanted_valley);
    g_test_add_func("/cmaes/late-results-count", test_late_results_count);
    g_test_add_func("/cmaes/mixed-kinds", test_mixed_kinds);
    g_test_add_func("/cmaes/optimum-at-bounds", test_optimum_at_bounds);
    g_test_add_func("/cmaes/optimum-just-inside-a-corner", test_optimum_just_inside_a_corner);
    g_test_add_func("/cmaes/rules", test_rules);
    g_test_add_func("/cmaes/failures-and-noise", test_failures_and_noise);
    g_test_add_func("/cmaes/restarts-leave-local-optima", test_restarts_leave_local_optima);
    g_test_add_func("/cmaes/many-parameters", test_many_parameters);
    g_test_add_func("/cmaes/starts-from-lessons", test_starts_from_lessons);
    return g_test_run();
}
