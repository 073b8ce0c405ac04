/* What the Gaussian process achieves. Its contract is checked with the other kinds'. */
#include "spaces.h"

#include "search/gp/gain.h"
#include "search/rng.h"

#include <cblas.h>

enum { SEEDS = 3, PARAMS_MAX = 6, TRIALS_MAX = 60 };

#define UNIT FLOATS(0, 1)

/* Gives a loss for each objective. False is a failure. */
typedef bool Losses(const double *x, double *losses);

typedef struct {
    Losses *losses;
    guint n_trials, n_running;
    double noise;
    guint n_lessons; /* from a space that is a fifth wider */
    double lesson_bias;
} Task;

/* Means over seeds, of the losses without their noise. */
typedef struct {
    double best, late_mean, failed_share;
    double area; /* of the unit square, that the first two objectives beat */
} Outcome;

static void teach(Searcher *searcher, const Task *task, Rng *rng)
{
    for (guint lesson = 0; lesson < task->n_lessons; lesson++) {
        double point[PARAMS_MAX], losses[OBJECTIVES_MAX];
        for (guint i = 0; i < PARAMS_MAX; i++)
            point[i] = 1.2 * rng_unit(rng);
        g_assert_true(task->losses(point, losses));
        losses[0] += task->lesson_bias;
        searcher_teach(searcher, point, losses, false);
    }
}

static double area_beaten(double (*losses)[OBJECTIVES_MAX], guint count)
{
    enum { STRIPS = 500 };
    double area = 0;
    for (guint strip = 0; strip < STRIPS; strip++) {
        double least = 1;
        for (guint i = 0; i < count; i++)
            if (losses[i][0] <= (strip + 0.5) / STRIPS)
                least = fmin(least, losses[i][1]);
        area += (1 - least) / STRIPS;
    }
    return area;
}

static void run(const Spec *spec, const Task *task, Outcome *mean)
{
    g_autoptr(Searcher) searcher = searcher_of(spec);
    Rng rng = {spec->seed};
    teach(searcher, task, &rng);
    double losses[TRIALS_MAX][OBJECTIVES_MAX] = {0}, best = INFINITY, point[PARAMS_MAX];
    bool is_scored[TRIALS_MAX];
    for (guint i = 0, lag = MAX(task->n_running, 1), n = task->n_trials; i < n; i++) {
        if (i >= lag) {
            const double *truth = losses[i - lag];
            double shown[] = {truth[0] + task->noise * rng_bell(&rng), truth[1], truth[2]};
            searcher_observe(searcher, i - lag + 1, is_scored[i - lag] ? shown : NULL);
        }
        g_assert_true(searcher_suggest(searcher, i + 1, point));
        is_scored[i] = task->losses(point, losses[i]);
        best = is_scored[i] ? fmin(best, losses[i][0]) : best;
        mean->failed_share += !is_scored[i] / (double)(n * SEEDS);
        mean->late_mean += 2 * i >= n ? 2 * losses[i][0] / (n * SEEDS) : 0;
    }
    mean->best += best / SEEDS;
    mean->area += area_beaten(losses, task->n_trials) / SEEDS;
}

static Outcome outcome_of(Spec spec, Task task)
{
    Outcome mean = {0};
    for (spec.seed = 0; spec.seed < SEEDS; spec.seed++)
        run(&spec, &task, &mean);
    g_test_message("best %g, late %g, failed %g, area %g", mean.best, mean.late_mean,
                   mean.failed_share, mean.area);
    return mean;
}

static Spec over(Space space)
{
    return spec_of(SEARCH_GP, space, 0);
}

static bool valley(const double *x, double *losses)
{
    losses[0] = pow(x[0] - 0.2, 2) + pow(x[1] - 0.7, 2) + pow(x[2] - x[0], 2) + pow(x[3] - 0.9, 2);
    return true;
}

#define FOUR_UNITS SPACE(UNIT, UNIT, UNIT, UNIT)

static void test_closes_in(void)
{
    g_assert_cmpfloat(outcome_of(over(FOUR_UNITS), (Task){valley, .n_trials = 30}).best, <, 2e-3);
}

static void test_spreads_running_trials(void)
{
    Task task = {valley, .n_trials = 40, .n_running = 8};
    g_assert_cmpfloat(outcome_of(over(FOUR_UNITS), task).best, <, 0.015);
}

/* A random point's loss is 0.7. */
static void test_sees_through_noise(void)
{
    Task task = {valley, .n_trials = 40, .noise = 0.1};
    g_assert_cmpfloat(outcome_of(over(FOUR_UNITS), task).late_mean, <, 0.25);
}

static void test_starts_from_lessons(void)
{
    Task task = {valley, .n_trials = 4, .n_lessons = 40};
    g_assert_cmpfloat(outcome_of(over(FOUR_UNITS), task).best, <, 0.06);
    task.n_trials = 15;
    task.lesson_bias = -1;
    g_assert_cmpfloat(outcome_of(over(FOUR_UNITS), task).best, <, 0.015);
}

static double proposal_after(const Spec *spec, double outside, double score)
{
    g_autoptr(Searcher) searcher = searcher_new(spec);
    for (guint i = 0; i < 6; i++) {
        double unit = 0.2 + 0.1 * i, value = param_from_unit(spec->space.params, unit);
        searcher_teach(searcher, &value, &(double){pow(unit - 0.45, 2)}, false);
    }
    searcher_teach(searcher, &outside, &score, false);
    double point;
    g_assert_true(searcher_suggest(searcher, 1, &point));
    return point;
}

static void test_far_lessons_are_left_out(void)
{
    const struct {
        const char *parameter;
        double near, far;
    } cases[] = {
        {"x: 0.0..1.0", 1.2, 1.3},
        {"x: {range: 0.0..1.0, round: 0.01}", -0.2, -0.3},
        {"x: {range: log:0.01..100.0, round: 0.001}", 0.002, 0.0005},
        {"x: {normal: [0, 1]}", 4, 5},
        {"x: {log_normal: [0, 1]}", exp(-4), exp(-5)},
        {"x: {beta: [2, 2]}", 1.2, 1.3},
    };
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].parameter);
        g_autoptr(Spec) spec = spec_with_rules(SEARCH_GP, cases[i].parameter, "");
        double near = cases[i].near, far = cases[i].far;
        g_assert_cmpfloat(proposal_after(spec, near, -9), !=, proposal_after(spec, near, 9));
        g_assert_cmpfloat(proposal_after(spec, far, -9), ==, proposal_after(spec, far, 9));
    }
}

/* A high learning rate diverges. */
static bool training(const double *x, double *losses)
{
    losses[0] = pow(log10(x[0]) + 2.5, 2) + pow(log10(x[1] / 200), 2) + (x[2] != 0) +
                fabs(x[3] - 6) / 4 + (x[0] > 0.05 ? 1e300 : 0);
    return true;
}

static void test_mixed_kinds_that_diverge(void)
{
    Space space = SPACE(FLOATS(1e-6, 1, .log = true), INTS(8, 1024, .log = true), CHOICES(3),
                        CHOICES(9, .ordered = true));
    g_assert_cmpfloat(outcome_of(over(space), (Task){training, .n_trials = 40}).best, <, 0.05);
}

/* The first branch is better at a glance. */
static bool branches(const double *x, double *losses)
{
    losses[0] = x[0] == 0 ? 0.05 + pow(x[1] - 0.6, 2) : pow(x[2] - 0.1, 2) + pow(x[3] - 0.9, 2);
    return true;
}

static void test_conditions(void)
{
    g_autoptr(Spec) spec = spec_with_rules(
        SEARCH_GP,
        "opt: [a, b], a1: {range: 0.0..1.0, when: opt == 'a'}, "
        "b1: {range: 0.0..1.0, when: opt == 'b'}, b2: {range: 0.0..1.0, when: opt == 'b'}",
        "");
    g_assert_cmpfloat(outcome_of(*spec, (Task){branches, .n_trials = 30}).best, <, 0.02);
}

/* Larger is better until memory runs out, as it does in half of the space. The best is 0. */
static bool memory(const double *x, double *losses)
{
    losses[0] = 1 - x[0] - x[1] + pow(x[0] - 0.7, 2) + pow(x[2] - 0.3, 2);
    return x[0] + x[1] <= 1;
}

static void test_optimum_beside_failures(void)
{
    Outcome outcome = outcome_of(over(SPACE(UNIT, UNIT, UNIT)), (Task){memory, .n_trials = 40});
    g_assert_cmpfloat(outcome.failed_share, <, 0.4);
    g_assert_cmpfloat(outcome.best, <, 0.08);
}

/* The front is where the last three are 0.3, and beats 5/6 of the square. */
static bool trade_off(const double *x, double *losses)
{
    double waste = pow(x[1] - 0.3, 2) + pow(x[2] - 0.3, 2) + pow(x[3] - 0.3, 2);
    losses[0] = pow(x[0], 2) + waste;
    losses[1] = pow(1 - x[0], 2) + waste;
    losses[2] = waste;
    return true;
}

static void test_fronts(void)
{
    Spec spec = over(FOUR_UNITS);
    spec.n_objectives = 2;
    g_assert_cmpfloat(outcome_of(spec, (Task){trade_off, .n_trials = 40}).area, >, 0.73);
    spec.n_objectives = 3;
    g_assert_cmpfloat(outcome_of(spec, (Task){trade_off, .n_trials = 40}).area, >, 0.73);
}

static void test_an_objective_may_tie(void)
{
    Spec spec = over(FOUR_UNITS);
    spec.n_objectives = 2;
    g_assert_cmpfloat(outcome_of(spec, (Task){valley, .n_trials = 20}).best, <, 0.04);
}

static void test_gains(void)
{
    g_assert_cmpfloat_with_epsilon(exp(gain_over_best((Belief){3, 2}, 3)), 0.7978846, 1e-6);
    g_assert_cmpfloat_with_epsilon(exp(gain_chance_below((Belief){3, 2}, 5)), 0.8413447, 1e-6);
    /* Where the tail's series takes over. */
    const Belief near = {25 - 1e-9, 1}, far = {25 + 1e-9, 1};
    g_assert_cmpfloat_with_epsilon(gain_over_best(near, 0), gain_over_best(far, 0), 0.01);
    g_assert_cmpfloat_with_epsilon(gain_chance_below(near, 0), gain_chance_below(far, 0), 0.01);

    Front front = {{{log(4), 0}, {log(5), log(5)}, {0, log(4)}, {log(9), -1}}, 4};
    front_settle(&front, (double[]){log(6), log(6)});
    g_assert_cmpuint(front.count, ==, 2);
    const Belief sure[] = {{log(2), 1e-6}, {log(3), 1e-6}};
    g_assert_cmpfloat_with_epsilon(exp(gain_over_front(sure, &front)), 2, 1e-6);
}

/* A threaded one would start a pool in every process of a run. */
static void test_blas_is_serial(void)
{
    g_assert_cmpint(openblas_get_parallel(), ==, OPENBLAS_SEQUENTIAL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/search/gp/closes-in", test_closes_in);
    g_test_add_func("/search/gp/spreads-running-trials", test_spreads_running_trials);
    g_test_add_func("/search/gp/sees-through-noise", test_sees_through_noise);
    g_test_add_func("/search/gp/starts-from-lessons", test_starts_from_lessons);
    g_test_add_func("/search/gp/far-lessons-are-left-out", test_far_lessons_are_left_out);
    g_test_add_func("/search/gp/mixed-kinds-that-diverge", test_mixed_kinds_that_diverge);
    g_test_add_func("/search/gp/conditions", test_conditions);
    g_test_add_func("/search/gp/optimum-beside-failures", test_optimum_beside_failures);
    g_test_add_func("/search/gp/fronts", test_fronts);
    g_test_add_func("/search/gp/an-objective-may-tie", test_an_objective_may_tie);
    g_test_add_func("/search/gp/gains", test_gains);
    g_test_add_func("/search/gp/blas-is-serial", test_blas_is_serial);
    return g_test_run();
}
