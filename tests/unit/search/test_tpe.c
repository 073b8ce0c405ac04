/* TPE with several objectives, lessons and noise. */
#include "search/pareto.h"
#include "search/rng.h"
#include "spaces.h"

enum { AXES = 5, SEEDS = 5 };

#define UNIT FLOATS(0, 1)
#define CUBE SPACE(UNIT, UNIT, UNIT, UNIT, UNIT)

static void assert_leaders(double (*losses)[2], guint count, const guint *expected, guint n_leaders)
{
    Spec spec = spec_of(SEARCH_TPE, SPACE(INTS(1, 1000)), 1);
    History history;
    history_init(&history, &spec);
    Pareto *pareto = pareto_new(2);
    const Sample *leaders[PARETO_LEADERS_MAX];
    for (guint trial = 1; trial <= count; trial++)
        history_add(&history, trial, &(double){trial});
    for (guint trial = count; trial > 0; trial--) {
        pareto_leaders(pareto, &history, n_leaders, leaders);
        Sample *sample = history_find(&history, trial);
        sample->losses = g_memdup2(losses[trial - 1], sizeof *losses);
        pareto_observe(pareto, sample);
    }
    g_assert_cmpuint(pareto_leaders(pareto, &history, n_leaders, leaders), ==, n_leaders);
    for (guint k = 0; k < n_leaders; k++)
        g_assert_cmpuint(leaders[k]->number, ==, expected[k]);
    pareto_free(pareto);
    history_clear(&history);
}

static void test_leaders_spread_along_the_front(void)
{
    double losses[100][2] = {{1, 1}, {0, 7}, {3.2, 3.2}, {4, 0}, {0.9, 3.5}, {G_MAXDOUBLE, 9}};
    assert_leaders(losses, 6, (guint[]){1, 4, 2}, 3);
    for (guint k = 6; k < G_N_ELEMENTS(losses); k++)
        losses[k][0] = losses[k][1] = 7 + k / 100.0;
    assert_leaders(losses, G_N_ELEMENTS(losses), (guint[]){1}, 1);
}

static double distance_to(const double *point, double centre)
{
    double sum = 0;
    for (guint a = 0; a < AXES; a++)
        sum += pow(point[a] - centre, 2);
    return sqrt(sum);
}

/* Each objective is the distance to a corner of its own, on a scale of its own, so the front is the
 * simplex between them. Gives the mean distance from the middles of its edges to the nearest
 * trial. */
static double gap_to_front(SearchKind kind, guint n_objectives, guint64 seed)
{
    Spec spec = spec_of(kind, CUBE, seed);
    spec.n_objectives = n_objectives;
    g_autoptr(Searcher) searcher = searcher_new(&spec);
    double point[AXES], losses[AXES], gaps[AXES] = {9, 9, 9, 9, 9}, sum = 0;
    for (guint trial = 1; trial <= 300; trial++) {
        g_assert_true(searcher_suggest(searcher, trial, point));
        for (guint j = 0; j < n_objectives; j++) {
            guint next = (j + 1) % n_objectives;
            point[j] -= 0.4;
            losses[j] = pow(1000, j) * pow(distance_to(point, 0.3), 2);
            point[j] += 0.2;
            point[next] -= 0.2;
            gaps[j] = fmin(gaps[j], distance_to(point, 0.3));
            point[j] += 0.2;
            point[next] += 0.2;
        }
        searcher_observe(searcher, trial, losses);
    }
    for (guint j = 0; j < n_objectives; j++)
        sum += gaps[j];
    return sum / n_objectives;
}

static void test_finds_the_front(void)
{
    for (guint n_objectives = 2; n_objectives <= 4; n_objectives++) {
        double tpe = 0, random = 0;
        for (guint seed = 0; seed < SEEDS; seed++) {
            tpe += gap_to_front(SEARCH_TPE, n_objectives, seed);
            random += gap_to_front(SEARCH_RANDOM, n_objectives, seed);
        }
        g_test_message("%g against %g", tpe, random);
        g_assert_cmpfloat(tpe, <, 0.6 * random);
    }
}

/* The least distance to the optimum, as a mean over seeds. Lessons have theirs at `old_centre`. */
static double reach(guint n_lessons, double old_centre, double old_offset, guint n_trials,
                    double noise)
{
    double sum = 0, point[AXES];
    for (guint seed = 0; seed < SEEDS; seed++) {
        Spec spec = spec_of(SEARCH_TPE, CUBE, seed);
        g_autoptr(Searcher) searcher = searcher_new(&spec);
        Rng rng = {seed};
        for (guint lesson = 0; lesson < n_lessons; lesson++) {
            for (guint a = 0; a < AXES; a++)
                point[a] = rng_unit(&rng);
            searcher_teach(searcher, point, &(double){distance_to(point, old_centre) + old_offset},
                           false);
        }
        double best = INFINITY;
        for (guint trial = 1; trial <= n_trials; trial++) {
            g_assert_true(searcher_suggest(searcher, trial, point));
            double loss = distance_to(point, 0.3);
            best = MIN(best, loss);
            searcher_observe(searcher, trial, &(double){loss + noise * rng_bell(&rng)});
        }
        sum += best;
    }
    g_test_message("%g", sum / SEEDS);
    return sum / SEEDS;
}

static void test_lessons_help(void)
{
    g_assert_cmpfloat(reach(300, 0.3, 0, 10, 0), <, reach(0, 0, 0, 10, 0) / 2);
}

static void test_misleading_lessons_fade(void)
{
    g_assert_cmpfloat(reach(300, 0.7, -10, 250, 0), <, 0.05);
}

static void test_sees_through_noise(void)
{
    g_assert_cmpfloat(reach(0, 0, 0, 300, 0.1), <, 0.1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tpe/leaders-spread-along-the-front", test_leaders_spread_along_the_front);
    g_test_add_func("/tpe/finds-the-front", test_finds_the_front);
    g_test_add_func("/tpe/lessons-help", test_lessons_help);
    g_test_add_func("/tpe/misleading-lessons-fade", test_misleading_lessons_fade);
    g_test_add_func("/tpe/sees-through-noise", test_sees_through_noise);
    return g_test_run();
}
