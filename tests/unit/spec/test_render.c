#include "loading.h"

#include "spec/render.h"

#include <math.h>

/* `command` is the words joined by |, and `json` may be NULL. */
static void assert_renders(const Spec *spec, const double *point, const char *command,
                           const char *json)
{
    g_auto(GStrv) words =
        render_command(spec, point, &(TrialPlace){7, "/t 7", .checkpoint_dir = "/c"});
    g_autofree char *joined = g_strjoinv("|", words);
    g_assert_cmpstr(joined, ==, command);
    g_autofree char *params = render_params_json(&spec->space, point);
    if (json)
        g_assert_cmpstr(params, ==, json);
}

static void test_choices_arrive_as_typed(void)
{
    static const char *const expected[][2] = {
        {"train|--x=1e-3", "{\"x\": 1e-3}"},   {"train|--x=1e-3", "{\"x\": \"1e-3\"}"},
        {"train|--x=no", "{\"x\": \"no\"}"},   {"train|--x=007", "{\"x\": \"007\"}"},
        {"train|--x=3.10", "{\"x\": 3.10}"},   {"train|--x=True", "{\"x\": true}"},
        {"train|--x=false", "{\"x\": false}"}, {"train", "{\"x\": null}"},
        {"train|--x=.5", "{\"x\": 0.5}"},      {"train|--x=+2", "{\"x\": 2}"},
        {"train|--x=5.", "{\"x\": 5.0}"},      {"train|--x=1e999", "{\"x\": \"1e999\"}"},
        {"train|--x=", "{\"x\": \"\"}"},       {"train|--x=a \"b\"", "{\"x\": \"a \\\"b\\\"\"}"},
    };
    g_autoptr(Spec) spec = load_param(
        "[1e-3, \"1e-3\", no, 007, 3.10, True, false, null, .5, +2, 5., 1e999, '', a \"b\"]");
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_renders(spec, (double[]){i}, expected[i][0], expected[i][1]);
}

static void test_numbers_and_switches(void)
{
    g_autoptr(Spec) spec =
        must_load(BASE, "--param f=0.0..1.0 --param n=-9..9 --param s=on/off --trials 1");
    assert_renders(spec, (double[]){1, -3, 1}, "train|--f=1.0|--n=-3|--s",
                   "{\"f\": 1.0, \"n\": -3, \"s\": true}");
    assert_renders(spec, (double[]){1e-5, 0, 0}, "train|--f=1e-05|--n=0",
                   "{\"f\": 1e-05, \"n\": 0, \"s\": false}");
}

static void test_placeholders(void)
{
    g_autoptr(Spec) spec =
        must_load(BASE, "--param lr=1..9 --param 'text={lr} $HOME' --param x=a,null -- "
                        "run {lr}-{lr} {text} --y={x} '{\"a\":{lr}}' {trial_dir}/{trial} "
                        "{checkpoint_dir}");
    assert_renders(spec, (double[]){3, 0, 0}, "run|3-3|{lr} $HOME|--y=a|{\"a\":3}|/t 7/7|/c", NULL);
    assert_renders(spec, (double[]){3, 0, 1}, "run|3-3|{lr} $HOME|{\"a\":3}|/t 7/7|/c", NULL);
}

static void test_other_braces_are_left_alone(void)
{
    g_autoptr(Spec) spec = must_load(
        "minimize: loss\nparameters: {lr: 1, point: 2}\npass: none\n"
        "command: |\n  a '{print}' '${lr}' {} {1,2} '{lr' \\\n  'print(f\"{lrr}\")'\n  -x # | no\n",
        NULL);
    assert_renders(spec, (double[]){0, 0}, "a|{print}|${lr}|{}|{1,2}|{lr|print(f\"{lrr}\")|-x",
                   NULL);
}

static void test_hydra(void)
{
    g_autoptr(Spec) spec = must_load(BASE "pass: hydra\n"
                                          "parameters:\n"
                                          "  opt.lr: 1e-3\n"
                                          "  +amp: on/off\n"
                                          "  text: [a b, 'it''s', 'a\\b\\', '\\${x}', null]\n"
                                          "  own: {value: 1, pass: flags}\n",
                                     NULL);
    static const char *const texts[] = {"|text='a b'", "|text='it\\'s'", "|text='a\\b\\\\'",
                                        "|text='\\\\\\${x}'", "|text=null"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *line = g_strconcat("train|opt.lr=1e-3|+amp=false", texts[i],
                                            "|--own=1|hydra.run.dir='/t 7/hydra'", NULL);
        assert_renders(spec, (double[]){0, 0, i, 0}, line, NULL);
    }
}

static void test_styles(void)
{
    static const char *const cases[][2] = {
        {"flags", "--n=-1e-05|--t=true|--f=false|--s=-a b"},
        {"equals", "--n=-1e-05|--t=True|--f=False|--z=None|--s=-a b"},
        {"words", "--n|-0.00001|--t|True|--f|False|--z|None|--s=-a b"},
        {"pairs", "n=-1e-05|t=True|f=False|z=None|s=-a b"},
        {"switches", "--n=-1e-05|--t|--z=None|--s=-a b"},
        {"sagemaker", "-n|-0.00001|-t|True|-f|False|-z||-s=-a b"},
        {"hydra+", "+n=-1e-05|+t=true|+f=false|+z=null|+s='-a b'|hydra.run.dir='/t 7/hydra'"},
        {"hydra++", "++n=-1e-05|++t=true|++f=false|++z=null|++s='-a b'|hydra.run.dir='/t 7/hydra'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *flags = g_strdup_printf("--pass %s -- a {args} z{args}", cases[i][0]);
        g_autofree char *line = g_strdup_printf("a|%s|z{args}", cases[i][1]);
        g_autoptr(Spec) spec =
            must_load(BASE "parameters: {n: -1e-05, t: true, f: false, z: null, s: -a b}", flags);
        assert_renders(spec, (double[]){0, 0, 0, 0, 0}, line, NULL);
    }
}

static void test_nested_json(void)
{
    static const char json[] = "{\"a\": {\"b\": {\"c\": 1, \"e\": 4}, \"bb\": 3}, \"ab\": 2}";
    g_autoptr(Spec) spec =
        must_load(BASE "parameters: {a.x: 0, a.b.c: 1, ab: 2, a.bb: 3, a.b.e: 4}",
                  "-- a {params_json} --file={config}");
    double point[] = {NAN, 0, 0, 0, 0};
    g_autofree char *line = g_strdup_printf("a|%s|--file=/t 7/config.json", json);
    assert_renders(spec, point, line, NULL);
    g_auto(GStrv) files =
        render_files(spec, point, &(TrialPlace){7, "/t 7", .checkpoint_dir = "/c"});
    g_assert_cmpstrv(files, ((const char *[]){"config.json", json, NULL}));
}

static void test_a_parameter_may_be_called_config(void)
{
    g_autoptr(Spec) spec =
        must_load(BASE "parameters: {config: 1, args: 2}", "-- a {config} {args}");
    assert_renders(spec, (double[]){0, 0}, "a|1|2", NULL);
    g_assert_null(
        render_files(spec, (double[]){0, 0}, &(TrialPlace){7, "/t 7", .checkpoint_dir = "/c"}));
}

static void test_passes_all(void)
{
    g_autoptr(Spec) placed = must_load(BASE, "--pass none --param x=1,2 --param c=3 -- a {x}");
    g_autoptr(Spec) unplaced = must_load(BASE, "--pass none --param x=1,2");
    g_assert_true(render_passes_all(placed));
    g_assert_false(render_passes_all(unplaced));
}

static void test_a_variable_is_filled_in_where_the_trial_runs(void)
{
    static const char *const places[] = {"--backend slurm", "--image i --env SECRET",
                                         "--backend ray --env SECRET"};
    g_setenv("SECRET", "hush 'hush' $0", TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *flags = g_strconcat(places[i], " -- echo \"it's ${envvar:SECRET}\"", NULL);
        g_autoptr(Spec) spec = must_load(BASE, flags);
        g_auto(GStrv) words = render_command(spec, (double[]){0}, &(TrialPlace){0});
        g_autofree char *line = g_strjoinv(" ", words), *said = NULL;
        g_assert_null(strstr(line, "hush"));
        g_spawn_sync(NULL, words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &said, NULL, NULL, NULL);
        g_assert_cmpstr(said, ==, "it's hush 'hush' $0\n");
    }
    assert_refused(BASE, "--backend ray -- echo '${envvar:SECRET}'", "*add --env SECRET");
}

static void test_a_shell_that_loses_parameters(void)
{
    static const char both[] = "*write {x}, {y} in the script*";
    static const struct {
        const char *command, *caution;
        bool is_refused;
    } cases[] = {
        {"sh -c 'train | tee log'", both, true},
        {"sh -c 'cd a && A=\"b c\" python -m train'", both, true},
        {"sh -c 'echo \"size=$(cat a | xz)\"'", both, true},
        {"sh -c 'if true; then ./echo; fi'", both, true},
        {"sh -c \"train | awk '{print $2}'\"", both, true},
        {"sh -c 'train | awk \"{print \\$2}\"'", both, true},
        {"env A=1 /bin/bash -eo pipefail -lc 'train {x} $HOME'", "*write {y} in the script*", true},
        {"sh -c 'train \"$@\"'", "*first word after its script for $0*", true},
        {"sh -c 'echo loss=1'", both, false},
        {"sh -c \"echo 'a; b' >&2; i=$((i + 1)); echo loss=$((i * 2)) # c; d\"", both, false},
        {"sh -c '[ $BESOM_TRIAL = 1 ] || until [ -e go ]; do sleep 1; done'", both, false},
        {"sh -c train sh", both, true},
        {"sh -c 'train {x} {y}'", NULL, false},
        {"sh -c 'train \"$@\"' sh", NULL, false},
        {"sh -c 'train $0 ${1}'", NULL, false},
        {"sh -c \"train \\\"'$1' '$2'\\\"\" sh", NULL, false},
        {"sh -c 'train $BESOM_PARAMS'", NULL, false},
        {"sh -c train\npass: none", NULL, false},
        {"env bash --norc train.sh -c a", NULL, false},
        {"env python -c pass", NULL, false},
        {"sh -c", NULL, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *file = g_strconcat("minimize: loss\nparameters: {x: 1..4, y: 1..4}\n",
                                            "command: |\n  ", cases[i].command, NULL);
        g_autoptr(Spec) spec = must_load(file, NULL);
        g_autofree char *caution = spec_caution(spec);
        g_test_message("%s: %s", cases[i].command, caution ? caution : "no caution");
        if (cases[i].caution)
            g_assert_true(caution && g_pattern_match_simple(cases[i].caution, caution));
        else
            g_assert_null(caution);
        g_assert_cmpint(spec_check_command(spec, NULL), ==, !cases[i].is_refused);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/render/choices", test_choices_arrive_as_typed);
    g_test_add_func("/render/numbers-and-switches", test_numbers_and_switches);
    g_test_add_func("/render/placeholders", test_placeholders);
    g_test_add_func("/render/other-braces", test_other_braces_are_left_alone);
    g_test_add_func("/render/hydra", test_hydra);
    g_test_add_func("/render/styles", test_styles);
    g_test_add_func("/render/nested-json", test_nested_json);
    g_test_add_func("/render/called-config", test_a_parameter_may_be_called_config);
    g_test_add_func("/render/passes-all", test_passes_all);
    g_test_add_func("/render/shell-loses-parameters", test_a_shell_that_loses_parameters);
    g_test_add_func("/render/envvar", test_a_variable_is_filled_in_where_the_trial_runs);
    return g_test_run();
}
