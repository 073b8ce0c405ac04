#include "spec/conventions/arguments.h"

#include "spec/literal.h"
#include "spec/render.h"
#include "spec/value.h"

#include <float.h>
#include <string.h>

typedef struct {
    const char *prefix;   /* of the parameter's name; NULL: there is no argument */
    const char *yes, *no; /* NULL: as it was typed */
    const char *null;     /* NULL: the argument is left out */
    bool is_apart;        /* the value is a word of its own */
    bool quotes_text;     /* for Hydra */
} Style;

static const Style styles[] = {
    [PASS_FLAGS] = {.prefix = "--"},
    [PASS_EQUALS] = {"--", "True", "False", "None", .is_apart = false},
    [PASS_WORDS] = {"--", "True", "False", "None", .is_apart = true},
    [PASS_PAIRS] = {"", "True", "False", "None", .is_apart = false},
    [PASS_PAIRS_ADD] = {"+", "True", "False", "None", .is_apart = false},
    [PASS_PAIRS_FORCE] = {"++", "True", "False", "None", .is_apart = false},
    [PASS_SWITCHES] = {"--", .null = "None"},
    [PASS_HYDRA] = {"", "true", "false", "null", .quotes_text = true},
    [PASS_HYDRA_ADD] = {"+", "true", "false", "null", .quotes_text = true},
    [PASS_HYDRA_FORCE] = {"++", "true", "false", "null", .quotes_text = true},
    [PASS_SYNE_TUNE] = {"--", "True", "False", "None", .is_apart = true},
    [PASS_SAGEMAKER] = {"--", "True", "False", "", .is_apart = true},
    [PASS_CONFIG] = {.prefix = NULL},
    [PASS_NONE] = {.prefix = NULL},
};

bool arguments_include(const Param *param)
{
    return !param->placed && styles[param->pass].prefix;
}

/* Hydra gives a backslash a meaning only in a run of them before a quote or an interpolation. */
static void put_hydra_text(GString *out, const char *text)
{
    g_string_append_c(out, '\'');
    for (const char *at = text; *at; at++) {
        const char *next = at + strspn(at, "\\");
        bool escaped = *next == '\'' || g_str_has_prefix(next, "${");
        g_string_append_len(out, at, next - at);
        if (escaped || !*next)
            g_string_append_len(out, at, next - at);
        if (!*next)
            break;
        if (escaped)
            g_string_append_c(out, '\\');
        g_string_append_c(out, *next);
        at = next;
    }
    g_string_append_c(out, '\'');
}

static void put_bare(GString *out, const char *text)
{
    g_string_append(out, text);
}

static const Spelling hydra_spelling = {"true", "false", "null", put_bare, put_hydra_text};

/* argparse takes -0.00001 for a value, but -1e-05 for an option. */
static void spell_out_exponent(GString *number)
{
    double value = g_ascii_strtod(number->str, NULL);
    char text[DBL_MAX_10_EXP + DBL_DECIMAL_DIG * 2 + 32];
    for (int decimals = 1; decimals == 1 || g_ascii_strtod(text, NULL) != value; decimals++) {
        char format[16];
        g_snprintf(format, sizeof format, "%%.%df", decimals);
        g_ascii_formatd(text, sizeof text, format, value);
    }
    g_string_assign(number, text);
}

/* False when the argument is to be left out. */
static bool put_styled_value(GString *out, const Param *param, double value, ChoiceType type)
{
    const Style *style = &styles[param->pass];
    g_autofree char *text = render_value(param, value);
    if (type == CHOICE_NULL && !style->null)
        return false;
    if (type == CHOICE_NULL)
        g_string_append(out, style->null);
    else if (type == CHOICE_BOOL && style->yes)
        g_string_append(out, param->choices[(guint)value].number ? style->yes : style->no);
    else if (type == CHOICE_TEXT && param->choices[(guint)value].is_json && style->null)
        literal_respell(out, text, style->quotes_text ? &hydra_spelling : &python_spelling);
    else if (type == CHOICE_TEXT && style->quotes_text)
        put_hydra_text(out, text);
    else
        g_string_append(out, text);
    if (type == CHOICE_NUMBER && style->is_apart && *text == '-' && value_looks_float(text))
        spell_out_exponent(out);
    return true;
}

void arguments_add(GStrvBuilder *words, const Param *param, double value)
{
    const Style *style = &styles[param->pass];
    const Choice *choice = param_is_range(param) ? NULL : &param->choices[(guint)value];
    ChoiceType type = choice ? choice->type : CHOICE_NUMBER;
    bool is_short = param->pass == PASS_SAGEMAKER && g_utf8_strlen(param->name, -1) == 1;
    const char *prefix = style->quotes_text && *param->name == '+' ? "" : style->prefix;
    g_autofree char *name = g_strconcat(is_short ? "-" : prefix, param->name, NULL);

    bool is_switch = param->pass == PASS_SWITCHES
                         ? type == CHOICE_BOOL
                         : param->pass == PASS_FLAGS && param->kind == PARAM_SWITCH;
    g_autoptr(GString) text = g_string_new(NULL);
    if (is_switch) {
        if (choice && choice->number)
            g_strv_builder_add(words, name);
    } else if (put_styled_value(text, param, value, type)) {
        /* Apart, text that starts with a dash would be taken for the next option. */
        bool is_apart = style->is_apart && !(type == CHOICE_TEXT && *text->str == '-');
        if (is_apart)
            g_strv_builder_add(words, name);
        else
            g_string_prepend(g_string_prepend_c(text, '='), name);
        g_strv_builder_add(words, text->str);
    }
}
