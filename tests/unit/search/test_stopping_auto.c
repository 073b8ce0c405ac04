/* When `auto` holds back, and when it stops sooner than ranks would. */
#include "curves.h"

enum { SEEDS = 50, TRIALS = 60 };

static const Steps EPOCHS = {1, 1, 50};

/* The best trials are the worst until the learning rate has decayed, two thirds of the way. */
static double cosine_decay(double trait, double step)
{
    double rate = (1 + cos(G_PI * step / EPOCHS.last)) / 2;
    return orderly(trait, step) + 4 * (1 - trait) * rate;
}

/* For the first fifth of the run, the order has nothing to do with the end. */
static double warm_up(double trait, double step)
{
    return step <= 10 ? 2 + fmod(trait * 1e4, 1) - step / 100 : orderly(trait, step);
}

typedef struct {
    guint n_found; /* runs in which one of the best three trials got to the end */
    double share_spent;
} Outcome;

static Outcome sweep(StoppingKind kind, Shape shape)
{
    Outcome outcome = {0};
    Spec spec = spec_stopping(kind);
    for (guint seed = 0; seed < SEEDS; seed++) {
        g_autoptr(Stopper) stopper = stopper_new(&spec);
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        double traits[TRIALS], best = INFINITY;
        for (guint i = 0; i < TRIALS; i++) {
            traits[i] = g_rand_double(rand);
            double last = train(stopper, i + 1, shape, traits[i], EPOCHS);
            if (last == EPOCHS.last)
                best = fmin(best, traits[i]);
            outcome.share_spent += last / (EPOCHS.last * TRIALS * SEEDS);
        }
        guint n_better = 0;
        for (guint i = 0; i < TRIALS; i++)
            n_better += traits[i] < best;
        outcome.n_found += n_better < 3;
    }
    g_test_message("found in %u runs, for %.2f of the steps", outcome.n_found, outcome.share_spent);
    return outcome;
}

static void test_slow_starters_win_under_cosine_decay(void)
{
    g_assert_cmpuint(sweep(STOPPING_ASHA, cosine_decay).n_found, <, SEEDS / 5);
    g_assert_cmpuint(sweep(STOPPING_AUTO, cosine_decay).n_found, >=, SEEDS * 9 / 10);
}

static void test_warm_up_is_waited_out(void)
{
    g_assert_cmpuint(sweep(STOPPING_ASHA, warm_up).n_found, <, SEEDS * 2 / 3);
    Outcome outcome = sweep(STOPPING_AUTO, warm_up);
    g_assert_cmpuint(outcome.n_found, >=, SEEDS * 9 / 10);
    g_assert_cmpfloat(outcome.share_spent, <, 0.5);
}

static void test_orderly_curves_are_cut_short(void)
{
    Outcome outcome = sweep(STOPPING_AUTO, orderly);
    g_assert_cmpuint(outcome.n_found, ==, SEEDS);
    g_assert_cmpfloat(outcome.share_spent, <, 0.3);
}

static double flat(double trait, double step G_GNUC_UNUSED)
{
    return trait;
}

static void test_plateau_is_stopped_though_second_best(void)
{
    Spec spec = spec_stopping(STOPPING_AUTO);
    g_autoptr(Stopper) stopper = stopper_new(&spec);
    for (guint trial = 1; trial <= 10; trial++)
        train(stopper, trial, flat, 10.0 - trial, EPOCHS);
    g_assert_cmpfloat(train(stopper, 11, flat, 0.1, EPOCHS), ==, 3);
}

static void test_first_report_is_never_judged(void)
{
    Spec spec = spec_stopping(STOPPING_AUTO);
    spec.stopping.min_step = 1;
    g_autoptr(Stopper) stopper = stopper_new(&spec);
    train(stopper, 1, orderly, 0, EPOCHS);
    g_assert_cmpfloat(train(stopper, 2, orderly, 9, EPOCHS), ==, 2);
    g_assert_cmpint(report(stopper, 4, 20, 9), ==, RULING_GO_ON);
}

static void test_budget_is_not_spent_blind(void)
{
    Spec spec = spec_stopping(STOPPING_AUTO);
    spec.budget.trials = 20;
    g_autoptr(Stopper) stopper = stopper_new(&spec);
    for (guint step = 1; step <= 3; step++)
        report(stopper, 1, step, orderly(0, step));
    for (guint trial = 2; trial <= 7; trial++)
        g_assert_cmpfloat(train(stopper, trial, orderly, trial, EPOCHS), ==, trial < 7 ? 2 : 50);
    g_assert_cmpfloat(train(stopper, 8, orderly, 8, EPOCHS), ==, 2);
}

static void test_first_to_report_does_not_lead_for_that(void)
{
    Spec spec = spec_stopping(STOPPING_AUTO);
    g_autoptr(Stopper) stopper = stopper_new(&spec);
    for (guint step = 1; step <= 3; step++) {
        g_assert_cmpint(report(stopper, 1, step, orderly(9, step)) == RULING_STOP, ==, step == 3);
        g_assert_cmpint(report(stopper, 2, step, orderly(0, step)), ==, RULING_GO_ON);
    }
    g_assert_cmpfloat(train(stopper, 2, orderly, 0, (Steps){4, 1, 50}), ==, 50);
}

static void test_running_trials_teach(void)
{
    Spec spec = spec_stopping(STOPPING_AUTO);
    g_autoptr(Stopper) stopper = stopper_new(&spec);
    for (guint step = 1; step <= 3; step++)
        report(stopper, 2, step, orderly(0, step));
    stopper_finish(stopper, 1, FINISH_FAILED);
    double score;
    g_assert_cmpuint(stopper_next_lesson(stopper, &score), ==, 2);
    g_assert_cmpfloat(score, ==, orderly(0, 3));
    g_assert_cmpuint(stopper_next_lesson(stopper, &score), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/auto/cosine-decay", test_slow_starters_win_under_cosine_decay);
    g_test_add_func("/auto/warm-up", test_warm_up_is_waited_out);
    g_test_add_func("/auto/orderly", test_orderly_curves_are_cut_short);
    g_test_add_func("/auto/plateau", test_plateau_is_stopped_though_second_best);
    g_test_add_func("/auto/first-report", test_first_report_is_never_judged);
    g_test_add_func("/auto/blind", test_budget_is_not_spent_blind);
    g_test_add_func("/auto/overtaken", test_first_to_report_does_not_lead_for_that);
    g_test_add_func("/auto/running-trials-teach", test_running_trials_teach);
    return g_test_run();
}
