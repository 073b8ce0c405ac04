#include "loading.h"

#include "spec/needs.h"

#include <math.h>

#define GB ((Amount)1 << 30)

static Needs must_need(const Spec *spec, const double *point)
{
    g_autoptr(GError) error = NULL;
    Needs needs;
    needs_at(spec, point, &needs, &error);
    g_assert_no_error(error);
    return needs;
}

static void test_nothing_given(void)
{
    g_autoptr(Spec) spec = must_load(BASE, NULL);
    const Resources *resources = spec_resources(spec);
    g_assert_false(resources->gives_cpus || resources->gives_gpus || resources->wants_no_gpu);
    g_assert_true(resources->n_pools == 2 && resources->capacity[POOL_CPUS] < 0);
    g_assert_true(resources->capacity_gpus < 0 && !resources->varies);
    Needs needs = must_need(spec, NULL);
    g_assert_true(needs.n_bundles == 1 && needs.bundles[0].count == 1);
    g_assert_cmpint(needs.bundles[0].pools[POOL_CPUS], ==, 0);
}

static const char full[] =
    BASE "parameters: {loaders: 0..8, width: [256, 1024], lr: [1, 2]}\n"
         "let: {loaders: 99, actors: 2 * loaders}\n"
         "capacity: {cpus: 8, memory: 32G, gpus: 4, licences: 2}\n"
         "resources:\n"
         "  memory: 2G * cpus\n"
         "  cpus: {value: 1 + loaders, why: one a loader}\n"
         "  gpus: 2 if width > 512 else 1/3\n"
         "  gpu_memory: auto\n"
         "  licences: 1\n"
         "  workers:\n"
         "    play: {count: actors, cpus: 0.5, memory: cpus * 1G, why: fun}\n"
         "    log: {count: 1, gpu_memory: play.count * 1G}\n";

static void test_needs_follow_the_point(void)
{
    g_autoptr(Spec) spec = must_load(full, NULL);
    const Resources *resources = spec_resources(spec);
    g_assert_true(resources->varies && resources->learns_gpu_memory && resources->gives_memory);
    g_assert_cmpstr(resources->pool_names[POOL_FIRST_CUSTOM], ==, "licences");
    g_assert_true(resources->capacity[POOL_FIRST_CUSTOM] == 2 * AMOUNT_WHOLE);
    g_assert_true(resources->capacity[POOL_MEMORY] == 32 * GB && resources->capacity_gpus == 4);
    const Param *params = spec->space.params;
    g_assert_true(params[0].ruling && params[1].ruling && !params[2].ruling);

    Needs needs = must_need(spec, (double[]){3, 1, 0});
    const Bundle *bundles = needs.bundles;
    g_assert_cmpuint(needs.n_bundles, ==, 3);
    g_assert_true(bundles[0].pools[POOL_CPUS] == 4000000 && bundles[0].gpus == 2000000);
    g_assert_true(bundles[0].pools[POOL_MEMORY] == 8 * GB && bundles[0].gpu_memory == 0);
    g_assert_true(bundles[1].count == 6 && bundles[1].pools[POOL_MEMORY] == GB / 2);
    g_assert_cmpint(bundles[2].gpu_memory, ==, 6 * GB);

    needs = must_need(spec, (double[]){0, 0, 0});
    g_assert_true(needs.n_bundles == 2 && bundles[0].gpus == 333333 && bundles[1].count == 1);
}

static void describe_cb(const NeedRule *rule, void *out)
{
    g_string_append_printf(out, "%s %s=%g [%s] %s %s\n", rule->bundle, rule->name,
                           rule->is_size ? rule->value / GB : rule->value, rule->rule,
                           rule->why ? rule->why : "-", rule->source);
}

static void test_explain(void)
{
    g_autoptr(Spec) spec = must_load(full, "--gpus 'max(1, 0)'");
    g_autoptr(GString) out = g_string_new(NULL);
    needs_explain(spec, (double[]){3, 1, 0}, describe_cb, out);
    g_assert_cmpstr(out->str, ==,
                    "main cpus=4 [1 + loaders] one a loader e.yaml\n"
                    "main memory=8 [2G * cpus] - e.yaml\n"
                    "main gpus=1 [max(1, 0)] - --gpus\n"
                    "main gpu_memory=nan [auto] - e.yaml\n"
                    "main licences=1 [1] - e.yaml\n"
                    "play count=6 [actors] fun e.yaml\n"
                    "play cpus=0.5 [0.5] - e.yaml\n"
                    "play memory=0.5 [cpus * 1G] - e.yaml\n"
                    "log count=1 [1] - e.yaml\n"
                    "log gpu_memory=6 [play.count * 1G] - e.yaml\n");
}

static void test_shares_are_exact(void)
{
    g_autoptr(Spec) spec = must_load(BASE "parameters: {n: 1..1000}", "--gpus n/1000 --cpus 1e-12");
    for (int n = 1; n <= 1000; n++)
        g_assert_cmpint(must_need(spec, (double[]){n}).bundles[0].gpus, ==, n * 1000);
    g_assert_cmpint(must_need(spec, (double[]){1}).bundles[0].pools[POOL_CPUS], ==, 1);
}

static void test_plainly_no_gpu(void)
{
    static const struct {
        const char *resources;
        bool wants_none;
    } cases[] = {
        {"{gpus: 0}", true},
        {"{gpus: fixed - 2, cpus: n}", true},
        {"{workers: {count: 0, gpus: 1}}", true},
        {"{gpus: 0, workers: {count: n, gpus: 1}}", false},
        {"{gpus: n - 1}", false},
        {"{cpus: 1}", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat(
            BASE "parameters: {n: 1..2, fixed: 2}\nresources: ", cases[i].resources, NULL);
        g_autoptr(Spec) spec = must_load(text, NULL);
        g_assert_cmpint(spec_resources(spec)->wants_no_gpu, ==, cases[i].wants_none);
    }
}

static void test_absent_parameters(void)
{
    g_autoptr(Spec) spec = must_load(BASE "parameters:\n"
                                          "  big: on/off\n"
                                          "  a: {choices: [null, 7], when: big}\n"
                                          "  b: {range: 1..4, when: big}\n"
                                          "let: {a: 3, mode: \"fast\", kind: auto}\n"
                                          "resources: {cpus: a + (b or 0), gpus: mode != kind}",
                                     NULL);
    const double cases[][4] = {{0, NAN, NAN, 3}, {1, 0, 2, 5}, {1, 1, 2, 9}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_assert_cmpfloat(must_need(spec, cases[i]).bundles[0].pools[POOL_CPUS], ==,
                          cases[i][3] * AMOUNT_WHOLE);
}

static void test_unsound_at_a_point(void)
{
    static const char *const cases[][2] = {
        {"--gpus n/2", "--gpus: in 'gpus: n/2': it comes to 1.5 GPUs*"},
        {"--cpus 1/(3-n)", "*divides by zero"},
        {"--cpus 2-n", "*it comes to -1*"},
        {"--memory '4 if n > 2 else 1G'", "*only 4 B*needs a unit*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Spec) spec = must_load(BASE "parameters: {n: 1..5}", cases[i][0]);
        must_need(spec, (double[]){1});
        g_autoptr(GError) error = NULL;
        Needs needs;
        g_assert_false(needs_at(spec, (double[]){3}, &needs, &error));
        assert_mistake(error, cases[i][1]);
    }
}

static void test_mistakes(void)
{
    static const char *const cases[][2] = {
        {"resources: {memory: 4}", "e.yaml:4:21: *needs a unit; write it like 4G*"},
        {"resources: {gpu_memory: 2 * n}", "*needs a unit*"},
        {"resources: {gpus: 1.5, cpus: n}", "*1.5 GPUs*"},
        {"resources: {cpus: 500m}", "*give from 0 to 1000000"},
        {"resources: {cpus: 1/0}", "*divides by zero"},
        {"resources: {cpus: null}", "*None*"},
        {"resources: {cpus: auto}", "*this is text"},
        {"resources: {cpus: [1]}", "*expected a value or an expression*"},
        {"resources: {cpus: {why: a}}", "*has no value*"},
        {"resources: {cpus: {valeu: 1}}", "*did you mean 'value'?"},
        {"resources: {gpu: 1}", "*did you mean 'gpus'?"},
        {"resources: {mem: 1G}", "*did you mean 'memory'?"},
        {"resources: {licences: 1}", "*'capacity: {licences: 2}'"},
        {"resources: {count: 2}", "*one main process*"},
        {"resources: {cpus: memory / 1G, memory: cpus * 1G}", "*cpus -> memory -> cpus*"},
        {"resources: {workers: 4}", "*such as {count: 4, cpus: 1}*"},
        {"resources: {workers: {cpus: 1}}", "*say how many*"},
        {"resources: {workers: {count: 1.5}}", "*make it whole*"},
        {"resources: {workers: {main: {count: 1}}}", "*'main' is taken*"},
        {"resources: 4", "*expected a map*"},
        {"cpus: 4", "*move it under resources"},
        {"capacity: {cpus: n}", "*same for all trials*"},
        {"capacity: {cpu: 4}", "*did you mean 'cpus'?"},
        {"capacity: {gpus: 0.5}", "*whole*"},
        {"capacity: {memory: 32}", "*needs a unit*"},
        {"capacity: {gpu_memory: 8G}", "*has no capacity*"},
        {"capacity: {a: 1, b: 1, c: 1, d: 1, e: 1, f: 1, g: 1, h: 1, i: 1}", "*more than 8*"},
        {"let: {a-b: 1, a_b: 2}", "*spelt another way*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat(BASE "parameters: {n: 1..5}\n", cases[i][0], NULL);
        assert_refused(text, NULL, cases[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/needs/nothing-given", test_nothing_given);
    g_test_add_func("/needs/follow-the-point", test_needs_follow_the_point);
    g_test_add_func("/needs/explain", test_explain);
    g_test_add_func("/needs/shares-are-exact", test_shares_are_exact);
    g_test_add_func("/needs/plainly-no-gpu", test_plainly_no_gpu);
    g_test_add_func("/needs/absent-parameters", test_absent_parameters);
    g_test_add_func("/needs/unsound-at-a-point", test_unsound_at_a_point);
    g_test_add_func("/needs/mistakes", test_mistakes);
    return g_test_run();
}
