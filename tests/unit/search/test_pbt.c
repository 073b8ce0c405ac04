/* Who is replaced by whom, and how a copy's values change. */
#include "search/pbt.h"
#include "spaces.h"

enum { MEMBERS = 4, COPIES = 2000 };

/* `expected` is the trials, best first, each with its donor if it has one. */
static void assert_selected(const Spec *spec, const double scores[MEMBERS][2], const char *expected)
{
    Member members[MEMBERS];
    for (guint i = 0; i < MEMBERS; i++)
        members[i] = (Member){i + 1, scores[i], .can_give = true};
    pbt_select(spec, 1, members, MEMBERS);
    g_autoptr(GString) text = g_string_new(NULL);
    for (const Member *member = members; member < members + MEMBERS; member++) {
        g_string_append_printf(text, "%s%u", text->len ? " " : "", member->trial);
        if (member->donor)
            g_string_append_printf(text, "<%u", member->donor);
    }
    g_assert_cmpstr(text->str, ==, expected);
}

#define SCORES(...) ((const double[MEMBERS][2]){__VA_ARGS__})

static void test_the_worst_and_the_unscored_are_replaced(void)
{
    Spec spec = spec_of(SEARCH_PBT, SPACE(FLOATS(0, 1)), 1);
    assert_selected(&spec, SCORES({3}, {1}, {4}, {2}), "2 4 1 3<2");
    assert_selected(&spec, SCORES({NAN}, {1}, {NAN}, {2}), "2 4 1<2 3<2");
    assert_selected(&spec, SCORES({1}, {1}, {1}, {1}), "1 2 3 4");
    assert_selected(&spec, SCORES({NAN}, {NAN}, {NAN}, {NAN}), "1 2 3 4");

    spec.n_objectives = 2;
    spec.objectives[1].maximize = true;
    assert_selected(&spec, SCORES({1, 1}, {2, 2}, {3, 3}, {4, 4}), "1 2 3 4");
    assert_selected(&spec, SCORES({0, NAN}, {2, 2}, {1, 3}, {4, 4}), "3 4 2 1<3");
    assert_selected(&spec, SCORES({NAN, 3}, {NAN, 1}, {NAN, 4}, {NAN, 2}), "3 1 4 2<3");
}

static void test_a_new_draw_goes_by_weights(void)
{
    g_autoptr(Spec) spec =
        spec_with_rules(SEARCH_PBT, "act: {choices: [a, b, c], weights: [1, 9, 1]}", "");
    guint n_likely = 0;
    for (guint trial = 1; trial <= COPIES; trial++) {
        double point = 0;
        pbt_explore(spec, 1, trial, fits_8_cpus, spec, &point);
        n_likely += point == 1;
    }
    g_assert_cmpfloat_with_epsilon(n_likely, 0.9 * COPIES, 0.03 * COPIES);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/pbt/worst-and-unscored-are-replaced",
                    test_the_worst_and_the_unscored_are_replaced);
    g_test_add_func("/pbt/new-draw-goes-by-weights", test_a_new_draw_goes_by_weights);
    return g_test_run();
}
