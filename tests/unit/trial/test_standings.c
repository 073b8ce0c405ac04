#include "trial/standings.h"

static bool is_beaten(const Spec *spec, const GArray *all, const PointResult *result)
{
    for (const PointResult *at = (PointResult *)all->data; at < (PointResult *)all->data + all->len;
         at++) {
        bool is_better = at->point < result->point, is_worse = false;
        for (guint i = 0; i < spec->n_objectives; i++) {
            is_better |= score_beats(&spec->objectives[i], at->scores[i], result->scores[i]);
            is_worse |= score_beats(&spec->objectives[i], result->scores[i], at->scores[i]);
        }
        if (is_better && !is_worse)
            return true;
    }
    return false;
}

static void test_the_front_is_what_nothing_beats(void)
{
    g_autoptr(GRand) luck = g_rand_new_with_seed(1);
    for (int round = 0; round < 400; round++) {
        Spec spec = {.n_objectives = 1 + round % 4, .objectives[1].maximize = true};
        g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(PointResult));
        for (guint point = 1; point <= 40; point++) {
            PointResult result = {.point = point, .is_scored = true};
            for (guint i = 0; i < spec.n_objectives; i++)
                result.scores[i] = g_rand_int_range(luck, 0, 6); /* so that there are ties */
            g_array_append_val(all, result);
        }
        g_autoptr(GArray) front = g_array_copy(all);
        results_keep_front(&spec, front);

        guint unbeaten = 0;
        for (guint i = 0; i < all->len; i++)
            unbeaten += !is_beaten(&spec, all, &g_array_index(all, PointResult, i));
        g_assert_cmpuint(front->len, ==, unbeaten);
        for (guint i = 0; i < front->len; i++)
            g_assert_false(is_beaten(&spec, all, &g_array_index(front, PointResult, i)));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/standings/front", test_the_front_is_what_nothing_beats);
    return g_test_run();
}
