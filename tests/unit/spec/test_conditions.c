#include "loading.h"

#include "spec/conditions.h"
#include "spec/render.h"

#include <math.h>

static const char text[] =
    "command: train --m={momentum}\n"
    "minimize: loss\n"
    "parameters:\n"
    "  nesterov: {range: on/off, when: fast}\n"
    "  momentum: {range: 1..9, when: opt == 'sgd', pass: hydra}\n"
    "  opt: [sgd, adam]\n"
    "  either: {value: 1, when: momentum > 5 or opt == 'adam', pass: hydra}\n"
    "  slow: {value: 1, when: not fast}\n"
    "  without: {value: 1, when: momentum is None}\n"
    "let: {fast: momentum > 5}\n"
    "constraints: [momentum != 7, 1 / (momentum - 8) != 0]\n";

static void assert_trial(const Spec *spec, double momentum, double opt, const char *expected)
{
    double point[] = {1, momentum, opt, 0, 0, 0};
    conditions_settle(spec, point);
    g_auto(GStrv) words = render_command(spec, point, &(TrialPlace){1, "t", .checkpoint_dir = "c"});
    g_autofree char *line = g_strjoinv(" ", words);
    g_assert_cmpstr(conditions_allow(spec, point) ? line : NULL, ==, expected);
}

static void test_settle_and_allow(void)
{
    g_autoptr(Spec) spec = must_load(text, NULL);
    g_assert_true(conditions_exist(spec));
    const Param *params = spec->space.params;
    g_assert_true(params[0].conditional && !params[0].ruling && !params[2].conditional);
    g_assert_true(params[1].ruling && params[2].ruling);
    assert_trial(spec, 9, 0, "train --m=9 --nesterov --opt=sgd either=1");
    assert_trial(spec, 2, 0, "train --m=2 --opt=sgd --slow=1");
    assert_trial(spec, 7, 0, NULL);
    assert_trial(spec, 8, 0, NULL);
    assert_trial(spec, 7, 1, "train --opt=adam either=1 --without=1");
}

static void test_inactive_is_left_out(void)
{
    g_autoptr(Spec) spec = must_load(text, NULL);
    g_autofree char *json = render_params_json(&spec->space, (double[]){NAN, NAN, 1, 0, NAN, NAN});
    g_assert_cmpstr(json, ==, "{\"opt\": \"adam\", \"either\": 1}");
    g_autofree char *value = render_value(&spec->space.params[0], NAN);
    g_assert_cmpstr(value, ==, "");
}

static void test_none(void)
{
    g_autoptr(Spec) spec = must_load(BASE "parameters: {n: 1..3}\nconstraints: []", "--cpus n");
    g_assert_false(conditions_exist(spec));
}

static void test_mistakes(void)
{
    static const char *const cases[][2] = {
        {BASE "parameters: {a: {range: 1..3, when: b}, b: {range: 1..3, when: c}}\nlet: {c: a}",
         "*a cycle: a -> b -> c -> a*"},
        {BASE "parameters: {a: {range: 1..3, when: cpus > 1}}\nresources: {cpus: a}",
         "*a cycle: a -> cpus -> a*"},
        {BASE "parameters: {a: {range: 1..3, when: 1/0}}", "*divides by zero"},
        {BASE "parameters: {a: 4}\nconstraints: a < 3", "e.yaml:4:14: *never holds*"},
        {BASE "constraints: ['\"a < 3\"']", "*only text*"},
        {"command: t -a {a}\nparameters: {a: {range: 1..3, when: true}}", "*can be inactive*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], NULL, cases[i][1]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/conditions/settle-and-allow", test_settle_and_allow);
    g_test_add_func("/conditions/inactive-is-left-out", test_inactive_is_left_out);
    g_test_add_func("/conditions/none", test_none);
    g_test_add_func("/conditions/mistakes", test_mistakes);
    return g_test_run();
}
