#include "loading.h"

#include "spec/rules.h"

#include <math.h>

#define PARAMS                                                                                     \
    BASE "parameters: {n: 1..9, opt: [sgd, adam], batch-size: 32, model.width: 8, amp: on/off,\n"  \
         "             maybe: [null, 2]}\n"

static const double point[] = {3, 0, 0, 0, 1, 0};

static char *with_formula(const char *formula)
{
    return g_strdup_printf(PARAMS "let:\n  it: |-\n    %s\n", formula);
}

static Value value_of(const Spec *spec, const char *name)
{
    Frame frame;
    frame_init(&frame, &spec->space, point, true);
    return frame_value(&frame, g_hash_table_lookup(spec->rules->lets, name));
}

static void test_values(void)
{
    // clang-format off
    static const struct { const char *formula; double expected; } cases[] = {
        {"1 + 2 * n", 7}, {"(1 + 2) * n", 9}, {"10 - n - 2", 5}, {"1/4", 0.25}, {"-2 ** 2", -4},
        {"2 ** 3 ** 2", 512}, {"2 ** -1", 0.5}, {"-7 // 2", -4}, {"-7 % n", 2}, {"7 % -n", -2},
        {"1 // 0.1", 9}, {"1_000 + .5e1", 1005}, {"+-+n", -3}, {"4G", 0x1p32}, {"512m", 0x1p29},
        {"1.5GB", 0x3p29}, {"2 GiB / 1Ki", 0x1p21}, {"1e3B", 1000}, {"1 < n <= 3", 1},
        {"1 < n < 3", 0}, {"5 < n < 1 / 0", 0}, {"n == 3 == True", 0}, {"'a' < 'b'", 1},
        {"n or 1 / 0", 3}, {"0 and 1 / 0", 0}, {"n and 5", 5}, {"maybe or 4", 4}, {"'' or 6", 6},
        {"not n == 4", 1}, {"not 0 and 0", 0}, {"1 or 0 and 0", 1}, {"true + TRUE + off", 2},
        {"1 if n > 5 else 2 if n > 2 else 1 / 0", 2}, {"opt in ['sgd', \"adam\"]", 1},
        {"n not in (1, 3,)", 0}, {"n in []", 0}, {"n in (3,)", 1}, {"'gd' in opt", 1},
        {"maybe is None", 1}, {"maybe is not null", 0}, {"maybe == ~", 1}, {"amp is True", 1},
        {"amp == on", 1}, {"batch_size * model.width", 256}, {"max(1, n, 2) + min([4, 5])", 7},
        {"abs(-n) + ceil(0.1) + floor(-0.1)", 3}, {"round(2.5) + round(3.5)", 6},
        {"round(2.675, 2)", 2.67}, {"round(250, -2)", 200}, {"int(-1.9) + float(n)", 2},
        {"sqrt(16) + log2(8) + log(1) + log(4, 2)", 9}, {"math.ceil(n / 2)", 2},
    };
    // clang-format on
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = with_formula(cases[i].formula);
        g_autoptr(Spec) spec = must_load(text, NULL);
        Value value = value_of(spec, "it");
        if (!(value.type & TYPES_NUMERIC) || value.number != cases[i].expected)
            g_error("%s is not %g", cases[i].formula, cases[i].expected);
    }
}

static void test_faults(void)
{
    static const char *const cases[] = {"1 / (n - 3)", "n % 0",      "n // 0",    "0 ** -n",
                                        "(-n) ** 0.5", "10 ** 400",  "sqrt(-n)",  "log(n - 3)",
                                        "log(n, 1)",   "log(n, 0)",  "maybe + 1", "maybe < 1",
                                        "not 1 / 0",   "1 in [1/0]", "1 / 0 or 1"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = with_formula(cases[i]);
        g_autoptr(Spec) spec = must_load(text, NULL);
        g_assert_cmpint(value_of(spec, "it").type, ==, TYPE_FAULT);
    }
}

static void test_mistakes(void)
{
    static const char *const cases[][2] = {
        {"1 + mayby", "e.yaml:6:7: in 'it: 1 + mayby', at character 5: *did you mean 'maybe'?"},
        {"1 + zzz", "*unknown name 'zzz'*under 'let'"},
        {"batch-size * 2", "*'batch-size' is written batch_size"},
        {"opt == sgd", "*text goes in quotes: \"sgd\""},
        {"ciel(n)", "*unknown function 'ciel'; did you mean 'ceil'?"},
        {"max(n)", "*two numbers or more, but has 1"},
        {"abs()", "*one number, but has 0"},
        {"n = 1", "*write =="},
        {"n > 1 && amp", "*write and"},
        {"{n} + 1", "*without braces*"},
        {"n +", "*expected a value, but it ends there"},
        {"n n", "*at character 3: expected an operator, but got 'n'"},
        {"1 if n", "*expected 'else'*"},
        {"1 + not n", "*expected a value*"},
        {"(n", "*expected ')'*"},
        {"'a", "*never closed"},
        {"4GG", "*'GG' is not a unit*"},
        {"1..4", "*'1..4' is not a number"},
        {"opt + 1", "*expected a number, but this is text"},
        {"opt > 1", "*expected a number, but this is text"},
        {"None * 2", "*this is None"},
        {"[1, 2]", "*only after 'in'"},
        {"n in 3", "*expected a list*"},
        {"n is 3", "*write == or !="},
        {"opt == 'sgd' or 'adam'", "*always true*"},
        {"it + 1", "*a cycle: it -> it*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = with_formula(cases[i][0]);
        assert_refused(text, NULL, cases[i][1]);
    }
    assert_refused(PARAMS "resources: {cpus: max(1, n)}", NULL, "e.yaml:5:19: *comma*in quotes");
    assert_refused(PARAMS "constraints: [max(1, n) < 3]", NULL, "e.yaml:5:15: *comma*in quotes");
    assert_refused(PARAMS "resources: {cpus: {value: 1, why: a, b}}", NULL, "*comma*in quotes");
}

static void test_limits(void)
{
    g_autofree char *brackets = g_strnfill(1000, '(');
    g_autofree char *nested = with_formula(brackets);
    assert_refused(nested, NULL, "*nested more than 50 deep*");
    g_autofree char *digits = g_strnfill(2001, '1');
    g_autofree char *long_one = with_formula(digits);
    assert_refused(long_one, NULL, "*longer than 2000 bytes*");

    /* Each names the one before it twice: 2^60 steps, unless each is worked out once. */
    g_autoptr(GString) text = g_string_new(PARAMS "let:\n  v0: n\n");
    for (int i = 1; i <= 300; i++) {
        g_string_append_printf(text, "  v%d: v%d + v%d\n", i, i - 1, i - 1);
        if (i == 60) {
            g_autoptr(Spec) spec = must_load(text->str, NULL);
            g_assert_cmpfloat(value_of(spec, "v60").number, ==, 0x3p60);
        }
    }
    assert_refused(text->str, NULL, "*more than 200 operations deep*");
}

static void test_fuzz(void)
{
    static const char *const values[] = {"n",     "opt",    "amp", "maybe", "0",   "2.5",
                                         "4G",    "None",   "1",   "-n",    "'a'", "[n]",
                                         "(1,2)", "abs(n)", "()",  "é"};
    static const char *const joints[] = {"+",    "-",    "*",      "/",     "//",          "%",
                                         "**",   "<",    "==",     " in ",  " is ",        " and ",
                                         " or ", " if ", " else ", " not ", "(",           ")",
                                         ",",    "max(", "[",      "]",     " if n else ", "'"};
    g_autoptr(GRand) rand = g_rand_new_with_seed(3);
    int loaded = 0;
    for (int i = 0; i < 4000; i++) {
        g_autoptr(GString) formula = g_string_new(NULL);
        for (int j = 2 * g_rand_int_range(rand, 0, 4); j >= 0; j--)
            g_string_append(formula, (j % 2 == 0) == (g_rand_int_range(rand, 0, 12) > 0)
                                         ? values[g_rand_int(rand) % G_N_ELEMENTS(values)]
                                         : joints[g_rand_int(rand) % G_N_ELEMENTS(joints)]);
        g_autofree char *text = with_formula(formula->str);
        g_autoptr(GError) error = NULL;
        g_autoptr(Spec) spec = try_load(text, NULL, &error);
        if (!spec) {
            assert_mistake(error, "e.yaml:6:7: in 'it: *");
            continue;
        }
        Value value = value_of(spec, "it");
        g_assert_true(!(value.type & TYPES_NUMERIC) || isfinite(value.number));
        g_autofree char *stored = spec_to_yaml(spec);
        g_autoptr(Spec) again = must_load(stored, NULL);
        g_assert_cmpint(value_of(again, "it").type, ==, value.type);
        loaded++;
    }
    g_assert_cmpint(loaded, >, 500);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/formula/values", test_values);
    g_test_add_func("/formula/faults", test_faults);
    g_test_add_func("/formula/mistakes", test_mistakes);
    g_test_add_func("/formula/limits", test_limits);
    g_test_add_func("/formula/fuzz", test_fuzz);
    return g_test_run();
}
