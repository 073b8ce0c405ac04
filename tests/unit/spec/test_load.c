#include "loading.h"

#include "spec/render.h"

#include <glib/gstdio.h>
#include <math.h>

static const char full[] = "name: digits\n"
                           "command: python train.py --tag 'a b'\n"
                           "maximize: [val acc]\n"
                           "patterns: {val acc: 'got (\\S+)'}\n"
                           "score: best\n"
                           "parameters:\n"
                           "  lr: {range: log:1e-5..1e-1, default: 1e-3}\n"
                           "  act: [relu, tanh]\n"
                           "budget: {trials: 50, time: 2h, target: -0.5}\n"
                           "parallel: max\n"
                           "resources: {cpus: 0.5}\n"
                           "search: TPE\n"
                           "stopping: none\n"
                           "backend: {type: local}\n"
                           "seed: 18446744073709551615\n"
                           "retries: 2\n"
                           "fail_fast: true\n"
                           "trial_timeout: 90\n"
                           "grace: 0\n";

static void test_every_key(void)
{
    g_autoptr(Spec) spec = must_load(full, NULL);
    g_assert_cmpstr(spec->name, ==, "digits");
    const char *const command[] = {"python", "train.py", "--tag", "a b", NULL};
    g_assert_cmpstrv(spec->command, command);
    g_assert_cmpstr(spec->objectives[0].name, ==, "val acc");
    g_assert_cmpstr(spec->objectives[0].pattern, ==, "got (\\S+)");
    g_assert_true(spec->n_objectives == 1 && spec->objectives[0].maximize);
    g_assert_true(spec->score == SCORE_BEST && spec->search == SEARCH_TPE && spec->fail_fast);
    g_assert_cmpfloat(spec->space.params[0].default_value, ==, 1e-3);
    g_assert_true(spec->budget.trials == 50 && spec->budget.time_s == 7200);
    g_assert_cmpfloat(spec->budget.target, ==, -0.5);
    g_assert_true(spec->parallel == PARALLEL_WHAT_FITS);
    g_assert_true(spec->seed == G_MAXUINT64 && spec->retries == 2);
    g_assert_true(spec->trial_timeout_s == 90 && spec->grace_s == 0);
}

static void test_defaults(void)
{
    g_autoptr(Spec) spec = must_load(NULL, "--minimize loss -- train");
    g_assert_true(!spec->name && spec->score == SCORE_LAST && spec->search == SEARCH_AUTO);
    g_assert_true(spec->budget.trials == 0 && isnan(spec->budget.target));
    g_assert_true(spec->parallel == 0 && spec->grace_s == 10);
    g_assert_cmpuint(spec->seed, <, 1U << 31);
}

static void test_gpu_ids_and_wait_timeout(void)
{
    g_autoptr(Spec) spec = must_load(BASE "gpu_ids: [0, 2-3, GPU-1f]\nwait_timeout: 1h", NULL);
    g_assert_cmpstr(spec->gpu_ids, ==, "0,2-3,GPU-1f");
    g_assert_cmpfloat(spec->wait_timeout_s, ==, 3600);
    assert_refused(BASE, "--gpu-ids ''", "--gpu-ids: expected GPUs such as*");
    assert_refused(BASE "gpu_ids: []", NULL, "*expected GPUs such as*");
}

static void test_change(void)
{
    g_autoptr(Spec) spec = must_load(full, NULL);
    const SpecSetting good[] = {{"parallel", "3"}, {"trials", "200"}, {"wait-timeout", "1m"}};
    g_assert_true(spec_change(spec, good, G_N_ELEMENTS(good), NULL));
    g_autofree char *changed = spec_to_yaml(spec);
    g_autoptr(Spec) again = must_load(changed, NULL);
    g_assert_true(again->parallel == 3 && again->budget.trials == 200);
    g_assert_true(again->wait_timeout_s == 60 && again->budget.time_s == 7200);

    const SpecSetting bad[] = {{"trials", "9"}, {"grace", "soon"}};
    g_autoptr(GError) error = NULL;
    g_assert_false(spec_change(spec, bad, G_N_ELEMENTS(bad), &error));
    assert_mistake(error, "--grace: expected a time*");
    g_autofree char *after = spec_to_yaml(spec);
    g_assert_cmpstr(after, ==, changed);
    g_assert_true(spec->parallel == 3 && spec->budget.trials == 200 && spec->wait_timeout_s == 60);
}

static void test_cost_can_change_where_there_are_prices(void)
{
    g_autoptr(Spec) local = must_load(BASE, NULL), billed = must_load(BASE, "--cluster aws.yaml");
    const SpecSetting cost = {"cost", "300"};
    g_assert_false(spec_change(local, &cost, 1, NULL));
    g_assert_true(spec_change(billed, &cost, 1, NULL));
    g_assert_cmpfloat(billed->budget.cost, ==, 300);
}

static void test_flags_override_the_file(void)
{
    g_autoptr(Spec) spec =
        must_load(full, "--param lr=1..3 --param new=x --minimize loss --trials 6 "
                        "--trials 7 --default act=tanh --parallel 3 -- other");
    g_assert_cmpstr(spec->command[0], ==, "other");
    g_assert_true(spec->n_objectives == 1 && !spec->objectives[0].maximize);
    g_assert_null(spec->objectives[0].pattern);
    g_assert_true(spec->budget.trials == 7 && spec->budget.time_s == 7200 && spec->parallel == 3);
    const Param *params = spec->space.params;
    g_assert_true(params[0].kind == PARAM_INT && isnan(params[0].default_value));
    g_assert_cmpfloat(params[1].default_value, ==, 1);
    g_assert_cmpstr(params[2].name, ==, "new");
}

static void test_every_flag_is_laid(void)
{
    for (const SpecFlag *flag = spec_flags(); flag->name; flag++) {
        g_autofree char *flags = g_strdup_printf("--%s ''", flag->name);
        g_autofree char *expected = g_strdup_printf("--%s: *", flag->name);
        g_autoptr(Spec) spec = flag->value ? NULL : must_load(BASE, flags);
        if (flag->value)
            assert_refused(BASE, flags, expected);
        else
            g_assert_cmpint(
                spec->fail_fast + spec->has_checkpoints + spec->reuses + spec->uses_wandb, ==, 1);
    }
}

static void test_range_forms(void)
{
    static const char *const cases[][2] = {
        {"1..8", "integer, 1 to 8"},
        {"'-3 .. +3'", "integer, -3 to 3"},
        {"1..2.5", "float, 1.0 to 2.5"},
        {"1..1e3", "float, 1.0 to 1000.0"},
        {"log:1e-5..1e-1", "float, 1e-05 to 0.1, log scale"},
        {"LOG:16..512", "integer, 16 to 512, log scale"},
        {"0..100:5", "integer, 0 to 100 in steps of 5"},
        {"0..1:0.25", "float, 0.0 to 1.0 in steps of 0.25"},
        {"b, a,c", "one of b, a, c"},
        {"64,8,1e1,1,1.0", "one of 1, 1.0, 8, 1e1, 64"},
        {"[1..4, 'a,b', on/off, '']", "one of 1..4, a,b, on/off, ''"},
        {"{choices: [a, b, c, d, e, f, g, h, i, j]}", "one of a, b, c, d, e, f, g, h and 2 more"},
        {"on/off", "switch, on or off"},
        {"../data", "constant, ../data"},
        {"2024/../x", "constant, 2024/../x"},
        {"cuda:0", "constant, cuda:0"},
        {"[only]", "constant, only"},
        {"{value: '1..4,5'}", "constant, 1..4,5"},
        {"\"\\e[31m\"", "constant, \\x1b[31m"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Spec) spec = load_param(cases[i][0]);
        g_autofree char *kind = render_kind(spec->space.params);
        g_assert_cmpstr(kind, ==, cases[i][1]);
    }
}

static void test_durations(void)
{
    static const struct {
        const char *flags;
        double seconds;
    } cases[] = {{"--time 90", 90},        {"--time 1.5s", 1.5}, {"--time 500ms", 0.5},
                 {"--time 30m", 1800},     {"--time 2H", 7200},  {"--time 1h30m", 5400},
                 {"--time '1 m 5 s'", 65}, {"--time 1d", 86400}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Spec) spec = must_load(BASE, cases[i].flags);
        g_assert_cmpfloat(spec->budget.time_s, ==, cases[i].seconds);
    }
}

static void test_pattern_flag(void)
{
    static const char *const cases[][2] = {{"--pattern 'loss=got (.*)'", "got (.*)"},
                                           {"--pattern 'got (.*)'", "got (.*)"},
                                           {"--pattern 'error=(.*)'", "error=(.*)"},
                                           {"--pattern 'loss=(.*);'", "loss=(.*);"},
                                           {"--pattern 'loss=^(.*)'", "^(.*)"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Spec) spec = must_load(BASE, cases[i][0]);
        g_assert_cmpstr(spec->objectives[0].pattern, ==, cases[i][1]);
    }
}

static void test_aliases_and_merge_keys(void)
{
    g_autoptr(Spec) spec = must_load("---\n" BASE "parameters:\n"
                                     "  a: &size {range: 1..9, default: 2}\n"
                                     "  b: {default: 3, <<: *size}\n"
                                     "  c: *size\n"
                                     "---\n",
                                     "--default c=4");
    for (guint i = 0; i < 3; i++) {
        g_assert_cmpfloat(spec->space.params[i].high, ==, 9);
        g_assert_cmpfloat(spec->space.params[i].default_value, ==, i + 2);
    }
}

static void test_files_as_editors_save_them(void)
{
    static const char text[] = "\ufeffcommand: train  \r\n\r\nminimize: größe\r\n";
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "e.yaml", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
        gsize size;
        g_autofree char *bytes = g_convert(text, -1, encodings[i], "UTF-8", NULL, &size, NULL);
        g_assert_true(g_file_set_contents(path, bytes, size, NULL));
        g_autoptr(Spec) spec = spec_load(&(SpecSource){.path = path}, NULL);
        g_assert_cmpstr(spec->objectives[0].name, ==, "größe");
    }
    g_assert_true(g_remove(path) == 0 && g_rmdir(folder) == 0);
    g_autoptr(GError) error = NULL;
    g_assert_null(spec_load(&(SpecSource){.path = path}, &error));
    assert_mistake(error, "*/e.yaml: cannot read*");
}

static void test_keys_take_any_case_but_names_keep_theirs(void)
{
    g_autoptr(Spec) spec = must_load(BASE "Budget: {TRIALS: 3}\nTrial-Timeout: 5\n"
                                          "Parameters: {Seed: {Range: 1..9, Default: 2}}\n"
                                          "Points: [{Seed: 4}]",
                                     NULL);
    g_assert_true(spec->budget.trials == 3 && spec->trial_timeout_s == 5);
    g_assert_cmpstr(spec->space.params[0].name, ==, "Seed");
    g_assert_cmpfloat(spec->space.params[0].default_value, ==, 2);
    g_assert_cmpfloat(*(double *)spec->first_points->pdata[0], ==, 4);
}

static void test_what_refusals_offer_works(void)
{
    g_autoptr(Spec) spec = must_load("command: a '$HOME' \"\\$HOME\"\nminimize: loss\n"
                                     "parameters:\n  a: 12, 01\n  b: [12, 01]",
                                     "--param 'c=12, 01'");
    g_autofree char *stored = spec_to_yaml(spec);
    g_autoptr(Spec) again = must_load(stored, NULL);
    g_assert_cmpstr(again->command[1], ==, "$HOME");
    g_assert_cmpstr(again->command[2], ==, "$HOME");
    for (guint i = 0; i < 3; i++)
        g_assert_cmpstr(again->space.params[i].choices[1].text, ==, "01");
}

static void test_command_must_exist(void)
{
    static const char *const cases[][2] = {
        {"-- sh -c absent", NULL},
        {"-- sh tran.sh", "command: there is no 'tran.sh'*did you mean 'train.sh'?"},
        {"-- sh -u train.sh", NULL},
        {"--param x=a,b -- sh {x}.sh", NULL},
        {"-- ./train.sh", "*chmod +x ./train.sh*"},
        {"-- 'sh train.sh'", "*each word of the command by itself*"},
        {"-- no-such-program", "*no program 'no-such-program' in PATH*"},
    };
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_assert_true(g_chdir(folder) == 0 && g_file_set_contents("train.sh", "", 0, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Spec) spec = must_load(BASE, cases[i][0]);
        g_autoptr(GError) error = NULL;
        g_assert_cmpint(spec_check_command(spec, &error), ==, !cases[i][1]);
        if (cases[i][1])
            assert_mistake(error, cases[i][1]);
    }
    g_assert_true(g_remove("train.sh") == 0 && g_chdir("/") == 0 && g_rmdir(folder) == 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/load/every-key", test_every_key);
    g_test_add_func("/load/defaults", test_defaults);
    g_test_add_func("/load/offers", test_what_refusals_offer_works);
    g_test_add_func("/load/flags-override", test_flags_override_the_file);
    g_test_add_func("/load/every-flag", test_every_flag_is_laid);
    g_test_add_func("/load/ranges", test_range_forms);
    g_test_add_func("/load/durations", test_durations);
    g_test_add_func("/load/pattern-flag", test_pattern_flag);
    g_test_add_func("/load/aliases", test_aliases_and_merge_keys);
    g_test_add_func("/load/encodings", test_files_as_editors_save_them);
    g_test_add_func("/load/key-case", test_keys_take_any_case_but_names_keep_theirs);
    g_test_add_func("/load/command-exists", test_command_must_exist);
    g_test_add_func("/load/gpu-ids-and-wait-timeout", test_gpu_ids_and_wait_timeout);
    g_test_add_func("/load/change", test_change);
    g_test_add_func("/load/change-cost", test_cost_can_change_where_there_are_prices);
    return g_test_run();
}
