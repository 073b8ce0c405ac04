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
        sum += isnan(point[i]) ? 0.1 : pow(param_to_unit(&space->params[i], point[i]) - 0.3, 2);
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
        if (isnan(point[i]) && param->conditional)
            continue;
        if (isinf(param_count(param))) {
            g_assert_true(point[i] >= param->low && point[i] <= param->high);
            continue;
        }
        double index = param_index_of(param, point[i]);
        g_assert_true(index >= 0 && index < param_count(param) && index == floor(index));
        g_assert_cmpfloat(param_value_at(param, index), ==, point[i]);
    }
}

static void assert_lawful(const Spec *spec, const double *point)
{
    const Space *space = &spec->space;
    Point settled;
    for (guint i = 0; i < space->n_params; i++)
        settled[i] = isnan(point[i]) ? param_from_unit(&space->params[i], 1) : point[i];
    conditions_settle(spec, settled);
    g_assert_cmpmem(settled, space->n_params * sizeof *point, point,
                    space->n_params * sizeof *point);
    g_assert_true(conditions_allow(spec, point) && fits_8_cpus(point, (void *)spec));
}

/* Runs up to `n_trials`, `n_running` at a time, and checks that each is legal and new. */
static GArray *drive(Searcher *searcher, const Spec *spec, Score score, guint n_trials,
                     guint n_running)
{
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
        if (spec->document)
            assert_lawful(spec, point);
        g_assert_true(g_hash_table_add(seen, g_bytes_new(point, sizeof point)));
        g_array_append_vals(points, point, 1);
    }
    return points;
}

static GArray *run(const Spec *spec, Score score, guint n_trials, guint n_running)
{
    g_autoptr(Searcher) searcher = searcher_of(spec);
    return drive(searcher, spec, score, n_trials, n_running);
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
        g_autoptr(Searcher) searcher = searcher_of(spec);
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

#define OPT "opt: [sgd, adam]"
#define IF_SGD(values) "{range: " values ", when: opt == 'sgd'}"
#define CPUS(rule) "resources: {cpus: \"" rule "\"}"
#define ONLY(rule) "constraints: [\"" rule "\"]"
#define NO_SGD CPUS("9 if opt == 'sgd' else 1")
#define BILLION "1..1000000000"

enum { RULED_TRIALS = 200 };

typedef struct {
    const char *parameters, *rules;
    guint n_trials;
    double skipped; /* NAN where it is only what happened to be drawn */
} RuledCase;

static void assert_cases(SearchKind kind, const RuledCase *cases, guint n_cases, guint n_trials)
{
    for (const RuledCase *c = cases; c < cases + n_cases; c++) {
        g_test_message("%s; %s", c->parameters, c->rules);
        g_autoptr(Spec) spec = spec_with_rules(kind, c->parameters, c->rules);
        g_autoptr(Searcher) searcher = searcher_of(spec);
        g_autoptr(GArray) points = drive(searcher, spec, rough_bowl, n_trials, 2);
        g_assert_cmpuint(points->len, ==, c->n_trials);
        g_assert_true(isfinite(searcher_skipped(searcher)));
        if (!isnan(c->skipped))
            g_assert_cmpfloat(searcher_skipped(searcher), ==, c->skipped);
    }
}

static void test_ruled_spaces_are_used_up(gconstpointer data)
{
    const RuledCase cases[] = {
        {OPT ", m: " IF_SGD("1..5") ", k: 1..4", "", 24, 0},
        {"m: " IF_SGD("1..5") ", k: 1..4, " OPT, "", 24, 0},
        {OPT ", m: " IF_SGD("1..5") ", n: {range: 1..3, when: m > 3}", "", 10, 0},
        {OPT ", c: {choices: [7], when: opt == 'sgd'}, k: 1..20", "", 40, 0},
        {"a: 1..10, k: 1..3, b: 1..10", ONLY("a < b"), 135, 0},
        {"k: 1..3, a: 1..12, j: 1..5", CPUS("a"), 120, 60},
        {"a: 1..12, k: 1..2, b: 1..12", ONLY("a <= b") "," CPUS("b"), 72, 84},
        {"k: 1..4, m: " IF_SGD("1..5") ", " OPT, NO_SGD, 4, 20},
        {"a: 1..100, b: 1..100", CPUS("1 if a == 37 and b == 61 else 9"), 1, 9999},
        /* Too large to walk. */
        {OPT ", m: " IF_SGD(BILLION) ", k: 1..4", NO_SGD, 4, 4e9},
        {"m: " IF_SGD(BILLION) ", k: 1..4, " OPT, NO_SGD, 4, 4e9},
        {"a: " BILLION ", k: 1..2", ONLY("a > 999999990"), 20, 0},
        {"k: 1..2, a: " BILLION, ONLY("a < 3 or a > 999999998"), 8, 0},
        {"a: 1..1000000, b: 1..1000000", ONLY("a < 4 and 1000 < b < 1003"), 6, 0},
        /* Finite only in practice. */
        {OPT ", m: " IF_SGD("0.0..1.0") ", k: 1..4", NO_SGD, 4, NAN},
        {"k: 1..4, " OPT ", m: " IF_SGD("0.0..1.0"), CPUS("9 + m if opt == 'sgd' else 1"), 4, NAN},
        {"x: 0.0..1.0, k: 1..3", ONLY("x <= 0 or x >= 1"), 6, 0},
    };
    assert_cases(kind_of(data), cases, G_N_ELEMENTS(cases), RULED_TRIALS);
}

static void test_hopeless_spaces_end(gconstpointer data)
{
    const RuledCase cases[] = {
        {"", CPUS("9"), 0, 1},
        {"k: " BILLION ", a: 9..12, j: 1..1000", CPUS("a"), 0, 4e12},
        {"x: 0.0..1.0, a: 9..12", CPUS("a"), 0, NAN},
        {"x: 0.0..1.0, y: 0.0..1.0", ONLY("x + y > 3"), 0, 0},
        {"a: " BILLION ", b: " BILLION, CPUS("9 + (a > b)"), 0, NAN},
    };
    assert_cases(kind_of(data), cases, G_N_ELEMENTS(cases), 1);
}

static void test_niches_are_searched(gconstpointer data)
{
    enum { TRIALS = 12 };
    const RuledCase cases[] = {
        {"x: 0.0..1.0, y: 0.0..1.0", ONLY("0.3 < x < 0.31 and 0.6 < y < 0.61"), TRIALS, 0},
        {"x: 0.0..1.0, y: 0.0..1.0, z: 0.0..1.0", ONLY("x + y - z > 1.9999"), TRIALS, 0},
        {"a: " BILLION ", b: " BILLION ", x: 0.0..1.0", CPUS("a + b"), TRIALS, NAN},
        {OPT ", k: " BILLION, NO_SGD, TRIALS, NAN},
    };
    assert_cases(kind_of(data), cases, G_N_ELEMENTS(cases), TRIALS);
}

static void test_defaults_obey_rules(gconstpointer data)
{
    const char *parameters = "opt: {choices: [sgd, adam], default: adam}, m: " IF_SGD(
        "1..5") ", a: {range: 1..9, default: 9}";
    g_autoptr(Spec) allowed = spec_with_rules(kind_of(data), parameters, "");
    g_autoptr(GArray) points = run(allowed, bowl, RULED_TRIALS, 1);
    g_assert_cmpmem(points->data, sizeof(Point), ((Point){1, NAN, 9}), sizeof(Point));
    g_assert_cmpuint(points->len, ==, 54);

    g_autoptr(Spec) refused = spec_with_rules(kind_of(data), parameters, CPUS("a"));
    g_autoptr(Searcher) searcher = searcher_of(refused);
    g_autoptr(GArray) first = drive(searcher, refused, bowl, 1, 1);
    g_assert_cmpuint(first->len, ==, 1);
    g_assert_cmpfloat(searcher_skipped(searcher), >=, 1);
}

static void test_rebuilds_with_rules(gconstpointer data)
{
    const char *rules = ONLY("m != a") "," CPUS("a");
    g_autoptr(Spec) finite =
        spec_with_rules(kind_of(data), "m: " IF_SGD("1..5") ", k: 1..2, a: 1..12, " OPT, rules);
    g_autoptr(Spec) endless = spec_with_rules(
        kind_of(data), OPT ", m: " IF_SGD("0.0..1.0") ", a: 1..12, x: 0.0..1.0", rules);
    g_autoptr(Spec) niche = spec_with_rules(kind_of(data), "a: " BILLION, ONLY("a > 999999995"));
    assert_rebuilds(finite, 86, 1);
    assert_rebuilds(endless, 60, 4);
    assert_rebuilds(niche, 5, 1);
}

/* A NAN that comes back from storage may have other bits. */
static void test_every_nan_is_inactive(gconstpointer data)
{
    g_autoptr(Spec) spec = spec_with_rules(kind_of(data), OPT ", m: " IF_SGD("1..5"), NO_SGD);
    g_autoptr(Searcher) searcher = searcher_of(spec);
    Point point = {1, -NAN};
    searcher_add(searcher, 1, point);
    g_assert_false(searcher_suggest(searcher, 2, point));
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
        {"ruled-spaces-are-used-up", test_ruled_spaces_are_used_up},
        {"hopeless-spaces-end", test_hopeless_spaces_end},
        {"niches-are-searched", test_niches_are_searched},
        {"defaults-obey-rules", test_defaults_obey_rules},
        {"rebuilds-with-rules", test_rebuilds_with_rules},
        {"every-nan-is-inactive", test_every_nan_is_inactive},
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
