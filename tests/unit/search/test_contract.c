/* What searcher.h promises, for every kind. */
#include "spaces.h"

#include <float.h>

enum { PARAMS_MAX = 10 };

#define MIXED                                                                                      \
    SPACE(FLOATS(1e-5, 0.1, .log = true), CONSTANT, INTS(-2, 4), FLOATS(-1, 1), CHOICES(3),        \
          SWITCH, INTS(16, 512, .log = true), CHOICES(5, .ordered = true),                         \
          FLOATS(0, 1, .step = 0.1))
#define FINITE_360 SPACE(INTS(1, 6), CHOICES(3), CONSTANT, FLOATS(0, 0.9, .step = 0.1), SWITCH)

typedef double Point[PARAMS_MAX];
/* NAN stands for a failure. */
typedef double (*Score)(const Space *space, const double *point);

static SearchKind kind_of(gconstpointer data)
{
    return GPOINTER_TO_INT(data);
}

static double bowl(const Space *space, const double *point)
{
    double sum = 0;
    for (guint i = 0; i < space->n_params; i++)
        sum += pow(param_to_unit(&space->params[i], point[i]) - 0.3, 2);
    return sum;
}

/* With ties, failures and the largest numbers that there are. */
static double rough_bowl(const Space *space, const double *point)
{
    double score = round(bowl(space, point) * 20);
    return fmod(score, 7) == 6 ? NAN : score > 20 ? DBL_MAX : score;
}

static double rough_dome(const Space *space, const double *point)
{
    return -rough_bowl(space, point);
}

static double always_fails(const Space *space G_GNUC_UNUSED, const double *point G_GNUC_UNUSED)
{
    return NAN;
}

static double always_ties(const Space *space G_GNUC_UNUSED, const double *point G_GNUC_UNUSED)
{
    return 1;
}

static void observe(Searcher *searcher, guint trial, double score)
{
    searcher_observe(searcher, trial, isnan(score) ? NULL : &score);
}

static void assert_legal(const Space *space, const double *point)
{
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        if (isinf(param_count(param))) {
            g_assert_true(point[i] >= param->low && point[i] <= param->high);
            continue;
        }
        double index = param_index_of(param, point[i]);
        g_assert_true(index >= 0 && index < param_count(param) && index == floor(index));
        g_assert_cmpfloat(param_value_at(param, index), ==, point[i]);
    }
}

/* Runs up to `n_trials`, `n_running` at a time, and checks that each is legal and new. */
static GArray *run(const Spec *spec, Score score, guint n_trials, guint n_running)
{
    g_autoptr(Searcher) searcher = searcher_new(spec);
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    GArray *points = g_array_new(false, false, sizeof(Point));
    for (guint trial = 1; trial <= n_trials; trial++) {
        if (trial > n_running)
            observe(searcher, trial - n_running,
                    score(&spec->space, g_array_index(points, Point, trial - n_running - 1)));
        Point point = {0};
        if (!searcher_suggest(searcher, trial, point)) {
            g_assert_false(searcher_suggest(searcher, trial + 1, point));
            break;
        }
        assert_legal(&spec->space, point);
        g_assert_true(g_hash_table_add(seen, g_bytes_new(point, sizeof point)));
        g_array_append_vals(points, point, 1);
    }
    return points;
}

static guint count_trials(SearchKind kind, Space space, Score score, guint n_trials,
                          guint n_running)
{
    Spec spec = spec_of(kind, space, 1);
    g_autoptr(GArray) points = run(&spec, score, n_trials, n_running);
    return points->len;
}

static bool same_runs(const GArray *a, const GArray *b)
{
    return a->len == b->len && memcmp(a->data, b->data, a->len * sizeof(Point)) == 0;
}

static void test_legal_and_new_until_used_up(gconstpointer data)
{
    const Score scores[] = {bowl, rough_bowl, always_fails, always_ties};
    const guint running[] = {1, 4, 20};
    for (guint s = 0; s < G_N_ELEMENTS(scores); s++) {
        for (guint r = 0; r < G_N_ELEMENTS(running); r++) {
            g_assert_cmpuint(count_trials(kind_of(data), MIXED, scores[s], 150, running[r]), ==,
                             150);
            g_assert_cmpuint(count_trials(kind_of(data), FINITE_360, scores[s], 999, running[r]),
                             ==, 360);
        }
    }
}

static void test_odd_spaces(gconstpointer data)
{
    const guint n_trials = 3000;
    const Param three_floats = FLOATS(1, 1 + 2 * DBL_EPSILON);
    const struct {
        Space space;
        guint expected;
    } cases[] = {
        {{NULL, 0}, 1},
        {SPACE(CONSTANT, CONSTANT), 1},
        {SPACE(three_floats), 3},
        {SPACE(FLOATS(1, 1 + 2 * DBL_EPSILON, .log = true)), 3},
        {SPACE(three_floats, SWITCH, three_floats, three_floats), 54},
        {SPACE(INTS(1, 2000, .log = true)), 2000}, /* its last values are seldom drawn */
        {SPACE(INTS(0, 1e15), INTS(0, 1e15), INTS(0, 1e15)), n_trials},
    };
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_cmpuint(count_trials(kind_of(data), cases[i].space, bowl, n_trials, 2), ==,
                         cases[i].expected);
}

/* Quadratic work would not end within the time that a test is given. */
static void test_large_space_is_used_up(gconstpointer data)
{
    Space space = SPACE(INTS(1, 1000), INTS(1, 100));
    g_assert_cmpuint(count_trials(kind_of(data), space, always_ties, G_MAXINT, 1), ==, 100000);
}

static void test_defaults_come_first(gconstpointer data)
{
    Spec spec = spec_of(kind_of(data), SPACE(INTS(-4, 4), INTS(1, 5)), 1);
    spec.space.params[0].default_value = -0.0;
    g_autoptr(GArray) points = run(&spec, bowl, 99, 1);
    g_assert_cmpfloat(g_array_index(points, Point, 0)[0], ==, 0);
    g_assert_cmpfloat(g_array_index(points, Point, 0)[1], ==, 3);
    g_assert_cmpuint(points->len, ==, 45);
}

static void test_seed_decides(gconstpointer data)
{
    Spec spec = spec_of(kind_of(data), MIXED, 7);
    g_autoptr(GArray) first = run(&spec, bowl, 60, 4);
    g_autoptr(GArray) again = run(&spec, bowl, 60, 4);
    spec.seed++;
    g_autoptr(GArray) other = run(&spec, bowl, 60, 4);
    g_assert_true(same_runs(first, again));
    g_assert_true(same_runs(first, other) == (spec.search == SEARCH_GRID));
}

static void test_maximize_mirrors_minimize(gconstpointer data)
{
    Spec spec = spec_of(kind_of(data), MIXED, 3);
    g_autoptr(GArray) down = run(&spec, rough_bowl, 80, 1);
    g_autoptr(GArray) misled = run(&spec, rough_dome, 80, 1);
    spec.objectives[0].maximize = true;
    g_autoptr(GArray) up = run(&spec, rough_dome, 80, 1);
    g_assert_true(same_runs(down, up));
    g_assert_true(same_runs(down, misled) == !search_learns(&spec));
}

/* The results are given in reverse, since their order must not matter either. */
static void assert_rebuilds(const Spec *spec, guint n_trials, guint n_running)
{
    g_autoptr(GArray) run_points = run(spec, rough_bowl, n_trials, n_running);
    Point *points = &g_array_index(run_points, Point, 0);
    for (guint cut = 0; cut < n_trials; cut++) {
        g_autoptr(Searcher) searcher = searcher_new(spec);
        for (guint trial = 1; trial <= cut; trial++)
            searcher_add(searcher, trial, points[trial - 1]);
        for (guint trial = cut + 1 - MIN(cut + 1, n_running); trial > 0; trial--)
            observe(searcher, trial, rough_bowl(&spec->space, points[trial - 1]));
        Point point = {0};
        g_assert_true(searcher_suggest(searcher, cut + 1, point));
        g_assert_cmpmem(point, sizeof point, points[cut], sizeof point);
    }
}

static void test_rebuilds_at_every_cut(gconstpointer data)
{
    Spec mixed = spec_of(kind_of(data), MIXED, 5), finite = spec_of(kind_of(data), FINITE_360, 5);
    assert_rebuilds(&mixed, 40, 4);
    assert_rebuilds(&mixed, 220, 1);
    assert_rebuilds(&finite, 360, 1);
}

static void test_numbers_may_skip(gconstpointer data)
{
    Spec spec = spec_of(kind_of(data), SPACE(INTS(1, 50)), 1);
    g_autoptr(Searcher) searcher = searcher_new(&spec);
    double point, sum = 0;
    for (guint trial = 3; searcher_suggest(searcher, trial, &point); trial += 64) {
        observe(searcher, trial, point);
        sum += point;
    }
    g_assert_cmpfloat(sum, ==, 50 * 51 / 2.0);
}

int main(int argc, char **argv)
{
    static const char *const kinds[] = {[SEARCH_RANDOM] = "random",
                                        [SEARCH_GRID] = "grid",
                                        [SEARCH_SOBOL] = "sobol",
                                        [SEARCH_TPE] = "tpe"};
    static const struct {
        const char *name;
        GTestDataFunc function;
    } tests[] = {
        {"legal-and-new-until-used-up", test_legal_and_new_until_used_up},
        {"odd-spaces", test_odd_spaces},
        {"large-space-is-used-up", test_large_space_is_used_up},
        {"defaults-come-first", test_defaults_come_first},
        {"seed-decides", test_seed_decides},
        {"maximize-mirrors-minimize", test_maximize_mirrors_minimize},
        {"rebuilds-at-every-cut", test_rebuilds_at_every_cut},
        {"numbers-may-skip", test_numbers_may_skip},
    };
    g_test_init(&argc, &argv, NULL);
    for (guint kind = SEARCH_RANDOM; kind < G_N_ELEMENTS(kinds); kind++) {
        for (guint i = 0; i < G_N_ELEMENTS(tests); i++) {
            g_autofree char *path = g_strdup_printf("/search/%s/%s", kinds[kind], tests[i].name);
            g_test_add_data_func(path, GINT_TO_POINTER(kind), tests[i].function);
        }
    }
    return g_test_run();
}
