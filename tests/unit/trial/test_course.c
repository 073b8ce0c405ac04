#include "trial/course.h"

static const Spec ONE = {.n_objectives = 1}, TWO = {.n_objectives = 2};

/* An attempt's whole curve so far. */
#define TELL(course, objective, counted, ...)                                                      \
    tell(course, objective, counted, (double[]){__VA_ARGS__},                                      \
         sizeof(double[]){__VA_ARGS__} / (2 * sizeof(double)))

static void tell(Course *course, guint objective, bool is_counted, const double *points, guint n)
{
    double last = points[2 * n - 1];
    course_extend(course, objective,
                  &(Reading){n, last, last, is_counted, .n_points = n, .points = points});
}

static void assert_curve(const Course *course, const char *expected)
{
    g_autoptr(Course) copy = course_copy(course);
    Reading whole = course_reading(copy, 0);
    g_autoptr(GString) text = g_string_new(NULL);
    for (const double *at = whole.points; at < whole.points + (size_t)2 * whole.n_points; at += 2)
        g_string_append_printf(text, "%g:%g ", at[0], at[1]);
    g_assert_cmpstr(g_strchomp(text->str), ==, expected);
    g_assert_cmpuint(course_reading(course, 0).reports, ==, whole.n_points);
}

static void assert_steps(Course *course, guint n_values, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (double step, values[2]; course_next_step(course, &step, values);)
        g_string_append_printf(text, "%g:%g ", step, values[n_values - 1]);
    g_assert_cmpstr(g_strchomp(text->str), ==, expected);
}

static void test_a_later_attempt_joins_at_its_first_step(void)
{
    g_autoptr(Course) course = course_new(&ONE);
    TELL(course, 0, true, 1, 5, 2, 1, 3, 0);
    assert_steps(course, 1, "1:5 2:1 3:0");
    course_mark_stored(course);
    course_begin_attempt(course, true);
    g_assert_false(course_has_news(course));
    g_assert_cmpfloat(course_reading(course, 0).last, ==, 0);

    TELL(course, 0, true, 3, 7, 4, 6);
    assert_curve(course, "1:5 2:1 3:7 4:6");
    g_assert_cmpuint(course_reading(course, 0).kept, ==, 2);
    g_assert_cmpfloat(course_reading(course, 0).best, ==, 1);
    assert_steps(course, 1, "3:7 4:6");
}

static void test_steps_that_turn_out_to_be_mere_numbers_follow_the_earlier_ones(void)
{
    g_autoptr(Course) course = course_new(&ONE);
    TELL(course, 0, false, 1, 9, 2, 8);
    course_begin_attempt(course, true);
    TELL(course, 0, true, 0, 7);
    TELL(course, 0, false, 1, 7, 2, 6);
    assert_curve(course, "1:9 2:8 3:7 4:6");
}

static void test_a_lone_report_with_no_counter_restates_the_last_step(void)
{
    g_autoptr(Course) course = course_new(&ONE);
    TELL(course, 0, true, 100, 9, 200, 8);
    course_begin_attempt(course, true);
    TELL(course, 0, false, 1, 7);
    assert_curve(course, "100:9 200:7");
    course_extend(course, 0,
                  &(Reading){2, 6, 6, .kept = 1, .n_points = 1, .points = (double[]){2, 6}});
    assert_curve(course, "100:9 200:8 201:7 202:6");
}

static void test_the_best_outlasts_thinning_and_another_counter(void)
{
    g_autoptr(Course) course = course_new(&ONE);
    course_extend(course, 0,
                  &(Reading){2, 8, 1, true, .n_points = 2, .points = (double[]){100, 9, 200, 8}});
    course_begin_attempt(course, true);
    TELL(course, 0, true, 3, 7);
    assert_curve(course, "100:9 200:8 203:7");
    g_assert_cmpfloat(course_reading(course, 0).best, ==, 1);
}

static void test_a_best_that_was_thinned_away_is_recalled_and_copied(void)
{
    g_autoptr(Course) course = course_new(&ONE);
    course_recall(course, 0, (double[]){1, 9, 3, 8}, 2, 3, 1);
    g_autoptr(Course) copy = course_copy(course);
    course_begin_attempt(copy, true);
    TELL(copy, 0, true, 4, 7);
    g_assert_cmpfloat(course_reading(copy, 0).best, ==, 1);
}

static void test_an_attempt_that_starts_anew_forgets_all(void)
{
    g_autoptr(Course) course = course_new(&ONE);
    TELL(course, 0, true, 1, 9, 2, 8);
    assert_steps(course, 1, "1:9 2:8");
    course_mark_stored(course);
    course_begin_attempt(course, false);
    g_assert_true(course_has_news(course));
    assert_curve(course, "");
    TELL(course, 0, true, 1, 7);
    assert_steps(course, 1, "1:7");
}

static void test_a_step_waits_for_every_objective_but_a_constant(void)
{
    g_autoptr(Course) course = course_new(&TWO);
    TELL(course, 0, true, 1, 9, 2, 8);
    assert_steps(course, 2, "");
    TELL(course, 1, true, 1, 50);
    assert_steps(course, 2, "1:50");
    TELL(course, 0, true, 1, 9, 2, 8, 3, 7);
    assert_steps(course, 2, "1:50 2:50 3:50");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/course/joins", test_a_later_attempt_joins_at_its_first_step);
    g_test_add_func("/course/uncounted",
                    test_steps_that_turn_out_to_be_mere_numbers_follow_the_earlier_ones);
    g_test_add_func("/course/restates", test_a_lone_report_with_no_counter_restates_the_last_step);
    g_test_add_func("/course/best", test_the_best_outlasts_thinning_and_another_counter);
    g_test_add_func("/course/recall", test_a_best_that_was_thinned_away_is_recalled_and_copied);
    g_test_add_func("/course/anew", test_an_attempt_that_starts_anew_forgets_all);
    g_test_add_func("/course/objectives", test_a_step_waits_for_every_objective_but_a_constant);
    return g_test_run();
}
