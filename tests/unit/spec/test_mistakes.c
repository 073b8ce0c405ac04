#include "loading.h"

static void test_mistakes_in_files(void)
{
    static const char *const cases[][2] = {
        {"", "e.yaml: there is no command*"},
        {"command: train", "e.yaml: there is no objective*"},
        {"- a", "e.yaml:1:1: expected an experiment file*a list"},
        {BASE "paralel: 2", "e.yaml:3:1: unknown key 'paralel'; did you mean 'parallel'?"},
        {BASE "Fail-Fats: true", "e.yaml:3:1: *did you mean 'fail_fast'?"},
        {BASE "Minimize: b", "e.yaml:3:1: duplicate key 'minimize'*"},
        {BASE "budget: {trails: 2}", "e.yaml:3:10: *did you mean 'trials'?"},
        {BASE "trials: 2", "e.yaml:3:1: *move it under budget"},
        {BASE "budget: 2", "e.yaml:3:9: expected a map such as {trials: 4}*"},
        {BASE "minimize: b", "e.yaml:3:1: duplicate key 'minimize', first given on line 2*"},
        {BASE "maximize: [b, b]", "e.yaml:3:15: 'b' is an objective already*"},
        {BASE "search: pbt", "e.yaml:3:9: pbt needs the size of its population*"},
        {BASE "search: pbt\nbudget: {trials: 4}\nstopping: asha", "*pbt replaces*"},
        {BASE "search: pbt\nbudget: {trials: 4}\ncheckpoints: no", "*copying checkpoints*"},
        {BASE "search: pbt\nbudget: {trials: 4}\nscore: best", "*`score: best`"},
        {BASE "pbt: {fixed: [depth]}", "e.yaml:3:15: there is no parameter 'depth'"},
        {BASE "search: sobel", "*did you mean 'sobol'?"},
        {BASE "stopping: ahsa", "*did you mean 'asha'?"},
        {BASE "min_step: 0", "*a step above 0*"},
        {BASE "reduction: 1", "e.yaml:3:12: *"},
        {BASE "backend: {type: slurm, partiton: a}", "e.yaml:3:24: *did you mean 'partition'?"},
        {BASE "backend: {type: ray, partition: a}", "*'partition'*"},
        {BASE "backend: kubernetes", "*needs an image*"},
        {BASE "backend: ray\nimage: a", "*ray runs no image*"},
        {BASE "backend: ray\ncheckpoints: true", "*'shared_storage: true'*"},
        {BASE "backend: slurm\ngpu_ids: 0", "*slurm chooses the GPUs itself*"},
        {BASE "env: [TOKEN=secret]",
         "e.yaml:3:7: env takes only names, as in [HF_TOKEN], so*runs besom"},
        {BASE "backend: {typ: local}", "*did you mean 'type'?"},
        {BASE "parameters: {x: {rang: 1..3}}", "*did you mean 'range'?"},
        {BASE "parameters: {x: {range: [1, 3]}}", "*expected a range*a list"},
        {BASE "parameters: {x: {default: 1}}", "*exactly one of*"},
        {BASE "parameters: {x: []}", "*has 0 choices*"},
        {BASE "parameters: {x: [[1, 2], [3]]}", "*quote it*"},
        {BASE "parameters:\n  x:\n", "e.yaml:4:*got nothing"},
        {BASE "parameters:\n  x: 5..1", "e.yaml:4:6: *backwards*"},
        {BASE "patterns: {los: '(.)'}", "*'los' is not an objective*"},
        {BASE "---\nname: b", "e.yaml:4:1: a second YAML document*"},
        {BASE "budget:\n\ttrials: 2", "e.yaml:4:1: *not tabs"},
        {BASE "name: 'a\n", "*close the quote of line 3"},
        {BASE "name: !!str a", "e.yaml:3:7: *tags*"},
        {BASE "name: *a", "e.yaml:3:7: *anchored as &a*"},
        {BASE "name: \"a\\0\"", "*NUL*"},
        {BASE "name: caf\xe9\n", "e.yaml:3: *UTF-8*"},
        {BASE "name: “a”", "e.yaml:3:7: *curly quote*"},
        {BASE "name:\u00a0a\nseed: 1", "*non-breaking*"},
        {BASE "\"\\e[2J\": 1", "*unknown key '\\x1b[2J'*"},
        {"command: a | b", "e.yaml:1:10: no shell*'|'*sh -c*"},
        {"command: a && b", "*'&&'*"},
        {"command: a >log", "*'>'*"},
        {"command: |\n  cd a\n  b", "*'\\n'*"},
        {"command: A=1 b", "*env A=1*"},
        {"command: a 'b", "*inside a quote*"},
        {"command: a –x", "*typographic dash*"},
        {"command: [a, {x}]", "e.yaml:1:14: *put it in quotes*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], NULL, cases[i][1]);
}

static void test_what_would_silently_mean_something_else(void)
{
    static const char *const cases[][2] = {
        {"command: a \\\n  --b 1", "e.yaml:1:10: a \\ in the command has a space after it*"},
        {"command: |\n  a \\ \n  --b 1", "*a space after it*"},
        {"command: a --out ~/models", "*'~/models' would not be expanded*"},
        {"command: a --out=$HOME/m b", "*'$HOME/m' would not be expanded*"},
        {"command: a --out \"$HOME/m\" b", "*'$HOME/m' would not be expanded*single quotes*"},
        {"command: a \"it's $(pwd)\"", "*'$(pwd)' would not be expanded*"},
        {"parameters:\n  x: 0,001", "e.yaml:2:6: '0,001' would be two choices*"},
        {"parameters: {x: [500, 1,000]}", "*'1,000' would be two choices*"},
        {"parameters: {x: [16 32 64]}", "*'16 32 64' would be passed as one value*"},
        {"parameters: {x: 1e-5 - 1e-1}", "*as one value*"},
        {"parameters: {x: 1–5}", "*as one value*"},
        {"parameters:\n  x:\n    - 1\n    - 2\n     - 3", "e.yaml:4:7: '2 - 3' would be*"},
        {"{\n  // a\n  \"command\": \"a\"\n}", "*remove the comment*"},
        {"{\n  /* a\n  b */\n  \"command\": \"a\"\n}", "*remove the comment*"},
        {"{\n  \"command\": \"a\", // b\n  \"name\": \"a\"\n}", "*remove the comment*"},
        {"command: |\n  a\n  //host/b\n  /*.txt\nname: 'a\n", "*close the quote of line 5"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], NULL, cases[i][1]);
}

static void test_mistakes_in_flags(void)
{
    static const char *const cases[][2] = {
        {"--param x", "--param: expected NAME=RANGE*"},
        {"--param x=log:0..1", "--param: *start above 0*"},
        {"--param x=0..1", "*0.0..1.0*0,1*"},
        {"--param x=lg:1e-5..1e-1", "*the only prefix is 'log:'*"},
        {"--param x=1...5", "*not a range*"},
        {"--param x=1..", "*not a range*"},
        {"--param x=2..2", "*equal ends*"},
        {"--param x=1..5:0", "*step*above 0*"},
        {"--param x=1..5:9", "*wider than the range*"},
        {"--param x=log:1..9:2", "*both a log scale and a step*"},
        {"--param x=1..1e200", "*limits*"},
        {"--param x=1.0..2.0:1e-12", "*finer*"},
        {"--param x=0,5..1,5", "*mixes commas*"},
        {"--param 'x=[a,b]'", "*mixes commas*"},
        {"--param month=12,01", "--param: '12,01' would be two*-p 'month=12, 01'"},
        {"--param x=a,,b", "*is empty*"},
        {"--param x=a,b,a", "*'a' is a duplicate*"},
        {"--param x=1e-3,0.001", "*'0.001' is a duplicate*"},
        {"--param x=1 --param x=2", "*repeats*"},
        {"--param trial_dir=1", "*besom itself fills*"},
        {"--param --x=1", "*cannot name a parameter*"},
        {"--param x=0.1..0.5", "e.yaml: the run needs a budget*"},
        {"--param x=0.1..0.5 --search grid --trials 3", "--param: *give it a step*"},
        {"--param x=1..5 --default x=6", "--default: *not a value of 'x' (integer, 1 to 5)*"},
        {"--param x=0..10:5 --default x=3", "*not a value*"},
        {"--param x=a,b --default x=c", "*not a value*"},
        {"--param rate=1..5 --default rat=2", "*did you mean 'rate'?"},
        {"--trials 0", "--trials: expected a whole number*"},
        {"--parallel 10001", "--parallel: expected max or*"},
        {"--cpus 0", "--cpus: *above 0*"},
        {"--time 1h30", "--time: expected a time*"},
        {"--time 0", "*leave it out*"},
        {"--grace -1", "*expected a time*"},
        {"--target nan", "*expected a number*"},
        {"--name ../a", "*folder*"},
        {"--name -a", "*folder*"},
        {"--pattern 'a.'", "*captures nothing*"},
        {"--pattern '(a'", "--pattern: *"},
        {"--minimize a --maximize a", "*is an objective already*"},
        {"-- a \xff", "command: *not UTF-8*"},
        {"--param lr=1,2 -- a {lrr}", "command: *{lrr}; did you mean '{lr}'?*"},
        {"--param lr=1,2 -- sh -c 'echo loss={LR}'", "*did you mean '{lr}'?*"},
        {"--param lr=1,2 -- a --lr={learning_rate}", "*did you mean '{lr}'?*"},
        {"-- a {trial-dir}/m", "*did you mean '{trial_dir}'?*"},
        {"-- a --depth {depth}", "*no parameter fills {depth}*"},
        {"--param x=on/off -- a --x {x}", "*can be off or null*"},
        {"--param x=a,null -- a --x={x}.pt", "*can be off or null*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(BASE, cases[i][0], cases[i][1]);
}

/* `head`, then `count` times the item with a rising number for each #. */
static char *repeat(const char *head, const char *item, int count)
{
    GString *text = g_string_new(head);
    for (int i = 0; i < count; i++)
        for (const char *at = item; *at; at++)
            if (*at == '#')
                g_string_append_printf(text, "%d", i);
            else
                g_string_append_c(text, *at);
    return g_string_free(text, FALSE);
}

static void test_limits(void)
{
    static const struct {
        const char *head, *item;
        int count;
        const char *expected;
    } cases[] = {
        {BASE, "\n", 1 << 20, "e.yaml: larger than 1 MB*"},
        {BASE "name: ", "a", 1 << 16, "e.yaml:3: a line is longer than 64 kB*"},
        {BASE "name: ", "a", 129, "*longer than 128 bytes*"},
        {BASE "name: ", "[", 50000, "*nested more than 16 deep*"},
        {BASE, "k#: 1\n", 600, "*more than 512 keys*"},
        {BASE "parameters:\n", "  p#: 1\n", 257, "e.yaml:260:3: more than 256 parameters*"},
        {BASE "parameters:\n  x:\n", "  - #\n", 10001, "*more than 10000 items*"},
        {"command: a ", "{z}", 1025, "*more than 1024 names in braces*"},
        {"a: &a [1]\n", "k#: &a [*a, *a, *a, *a, *a, *a, *a, *a]\n", 12, "*aliases expand*"},
        {"a: &a [1]\n", "k#: &a [*a]\n", 20, "*nested more than 16 deep*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = repeat(cases[i].head, cases[i].item, cases[i].count);
        assert_refused(text, NULL, cases[i].expected);
    }
    g_autofree char *long_word = repeat("-- train ", "a", 1 << 16);
    assert_refused(BASE, long_word, "the experiment, written out in full*64 kB*");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mistakes/files", test_mistakes_in_files);
    g_test_add_func("/mistakes/misreadings", test_what_would_silently_mean_something_else);
    g_test_add_func("/mistakes/flags", test_mistakes_in_flags);
    g_test_add_func("/mistakes/limits", test_limits);
    return g_test_run();
}
