#include "loading.h"

#include "spec/needs.h"
#include "spec/use.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

static const char authors[] = "minimize: loss\n"
                              "patterns: {loss: 'lost (\\S+)'}\n"
                              "parameters:\n"
                              "  opt: [sgd, adam]\n"
                              "  loaders: {range: 1..4, when: opt == 'sgd'}\n"
                              "constraints: loaders != 3\n"
                              "resources:\n"
                              "  cpus: {value: 1 + (loaders or 0), why: 'one each, and one more'}\n"
                              "  memory: {value: 4G, why: the data}\n"
                              "  workers: {count: 2, cpus: 1}\n";

static int remove_cb(const char *path, const struct stat *status G_GNUC_UNUSED,
                     int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
    return remove(path);
}

static void put(const char *path, const char *text)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_assert_cmpint(g_mkdir_with_parents(folder, 0700), ==, 0);
    g_assert_true(
        g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0700, NULL));
}

static Spec *must_load_file(const char *path, const char *flags)
{
    g_autoptr(GError) error = NULL;
    Spec *spec = try_load_file(path, flags, &error);
    g_assert_no_error(error);
    return spec;
}

static void assert_file_refused(const char *text, const char *expected)
{
    put("e.yaml", text);
    g_autoptr(GError) error = NULL;
    g_autoptr(Spec) spec = try_load_file("e.yaml", NULL, &error);
    assert_mistake(error, expected);
    g_assert_null(spec);
}

static void describe_cb(const NeedRule *rule, void *out)
{
    g_string_append_printf(out, "%s %s (%s); ", rule->name, rule->rule, rule->why ? rule->why : "");
}

static void assert_rules(const Spec *spec, const char *expected)
{
    g_autoptr(GString) out = g_string_new(NULL);
    needs_explain(spec, (double[]){0, 0, 0}, describe_cb, out);
    g_assert_cmpstr(out->str, ==, expected);
}

static void test_pick_up(void)
{
    static const char *const cases[][2] = {
        {"python train.py --l={loaders}", "train.besom.yaml"},
        {"python3 -u -X dev ./train.py", "train.besom.yaml"},
        {"./train", "train.besom.yaml"},
        {"sh train", "train.besom.yaml"},
        {"/usr/bin/env A=b.py ./train", "train.besom.yaml"},
        {"uv run torchrun --nproc 2 pkg/fit.py", "pkg/fit.besom.yaml"},
        {"python -m pkg.fit", "pkg/fit.besom.yaml"},
        {"python other.py train.py", NULL},
        {"./other --data train.csv", NULL},
        {"train", NULL},
    };
    put("train.besom.yaml", authors);
    put("pkg/fit.besom.yaml", authors);
    put("train", "");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *flags = g_strconcat("--minimize loss -- ", cases[i][0], NULL);
        g_autoptr(Spec) spec = must_load_file(NULL, flags);
        g_assert_cmpstr(spec->used[0], ==, cases[i][1]);
    }
    g_autoptr(Spec) without = must_load_file(NULL, "--use none --minimize a -- ./train");
    g_assert_null(without->used[0]);
    put("train.besom.yaml", "command: ./train\nminimize: loss");
    g_autoptr(Spec) itself = must_load_file("./train.besom.yaml", NULL);
    g_assert_null(itself->used[0]);
}

static void test_the_user_wins(void)
{
    put("train.besom.yaml", authors);
    g_autoptr(Spec) plain = must_load_file(NULL, "--default opt=adam -- python train.py");
    g_assert_cmpstr(plain->objectives[0].pattern, ==, "lost (\\S+)");
    g_assert_cmpfloat(plain->space.params[0].default_value, ==, 1);

    put("e.yaml", "command: python train.py\nmaximize: acc\nconstraints: [loaders != 2]\n"
                  "resources: {workers: {count: 5}}\nparameters: {lr: [1, 2]}\n");
    g_autoptr(Spec) spec = must_load_file("e.yaml", "--memory 1G --param opt=adam,lion");
    g_assert_true(spec->n_objectives == 1 && spec->objectives[0].maximize);
    g_assert_true(!spec->objectives[0].pattern && spec->space.n_params == 3);
    g_assert_cmpstr(spec->space.params[1].choices[1].text, ==, "lion");
    const char *rules =
        "cpus 1 + (loaders or 0) (one each, and one more); memory 1G (); count 5 (); cpus 1 (); ";
    assert_rules(spec, rules);

    g_autofree char *stored = spec_to_yaml(spec);
    g_assert_nonnull(strstr(stored, "[loaders != 2, loaders != 3]"));
    put("train.besom.yaml", "broken: [");
    g_autoptr(Spec) again = must_load(stored, NULL);
    assert_rules(again, rules);
}

static void test_chain(void)
{
    put("a/e.yaml", BASE "use: b/one.yaml\nlet: {x: 1}");
    put("a/b/one.yaml", "use: two.yaml\nlet: {x: 20, y: 2}");
    put("a/b/two.yaml", "let: {x: 300, y: 30, z: 4}\nresources: {cpus: x + y + z}");
    g_autoptr(Spec) spec = must_load_file("a/e.yaml", NULL);
    g_autofree char *used = g_strjoinv(" ", spec->used);
    g_assert_cmpstr(used, ==, "a/b/one.yaml a/b/two.yaml");
    Needs needs;
    g_assert_true(needs_at(spec, NULL, &needs, NULL));
    g_assert_cmpint(needs.bundles[0].pools[POOL_CPUS], ==, 7 * AMOUNT_WHOLE);
}

static void test_shipped(void)
{
    for (const ShippedFile *file = shipped_files; file->name; file++) {
        g_autofree char *text = g_strconcat(BASE "use: ", file->name, NULL);
        g_autoptr(Spec) spec = must_load(text, NULL);
        g_assert_cmpstr(spec->used[0], ==, file->name);
        g_autofree char *slip = g_strconcat(text, "x", NULL);
        assert_refused(slip, NULL, "e.yaml:3:6: *neither a file nor*did you mean*");
    }
}

static void test_mistakes(void)
{
    static const char *const cases[][2] = {
        {"use: missing.yaml", "u.yaml:1:6: there is no file 'missing.yaml'*"},
        {"use: nothing/here", "u.yaml:1:6: *neither a file nor*use one of*"},
        {"use: ./u.yaml", "u.yaml:1:6: a cycle*"},
        {"use: e.yaml", "u.yaml:1:6: a cycle*"},
        {"use: [a]", "*expected a file*"},
        {"budget: {trials: 5}", "u.yaml:1:1: *cannot set 'budget'*"},
        {"resource: {}", "u.yaml:1:1: *did you mean 'resources'?"},
        {"- a", "u.yaml:1:1: expected lines*"},
        {"resources: {cpus: zzz}", "u.yaml:1:19: *unknown name 'zzz'*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        put("u.yaml", cases[i][0]);
        assert_file_refused(BASE "use: u.yaml", cases[i][1]);
    }
    put("u.yaml", "let: {loaders: 2}\nresources: {cpus: loaders}");
    assert_file_refused(BASE "use: u.yaml\nlet: {loader: 4}", "e.yaml:4:*did you mean 'loaders'?");
}

static void test_comparisons_that_never_hold(void)
{
    static const char *const cases[][2] = {
        {"opt == 'sdg'", "*at character 8: 'opt' (one of sgd, adam) never equals*mean 'sgd'?"},
        {"opt not in ('sgd', 'lion')", "*never equals this; use one of its values"},
        {"n != '2'", "*leave out the quotes"},
        {"1 == opt", "*text goes in quotes"},
        {"n > 1 and opt > 1", "*this is text"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat(
            BASE "parameters: {opt: [sgd, adam], n: 1..3}\nconstraints: ", cases[i][0], NULL);
        assert_file_refused(text, cases[i][1]);
    }
    put("u.yaml", "let: {n: auto}\nresources:\n  cpus: n + 1 if n != 'auto' else 1");
    put("e.yaml", BASE "use: u.yaml\nparameters: {n: 1..3}");
    spec_free(must_load_file("e.yaml", NULL));
    spec_free(must_load_file("e.yaml", "--param n=auto"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autofree char *folder = g_dir_make_tmp("besom-use-XXXXXX", NULL);
    g_assert_true(folder && chdir(folder) == 0);
    g_test_add_func("/use/pick-up", test_pick_up);
    g_test_add_func("/use/the-user-wins", test_the_user_wins);
    g_test_add_func("/use/chain", test_chain);
    g_test_add_func("/use/shipped", test_shipped);
    g_test_add_func("/use/mistakes", test_mistakes);
    g_test_add_func("/use/comparisons-that-never-hold", test_comparisons_that_never_hold);
    int status = g_test_run();
    return nftw(folder, remove_cb, 4, FTW_DEPTH | FTW_PHYS) || status;
}
