#include "spec/params.h"

#include "base/number.h"
#include "base/text.h"
#include "spec/distribution.h"
#include "spec/literal.h"
#include "spec/placeholder.h"
#include "spec/range.h"
#include "spec/render.h"
#include "spec/value.h"

#include <math.h>
#include <string.h>

enum {
    CHOICES_MAX = 10000,
    INTEGER_DIGITS_MAX = 18, /* readers of JSON refuse or round a longer one, so that is text */
};

static bool is_number(const char *text, double *number)
{
    const char *digits = text + (*text == '-' || *text == '+');
    bool padded = digits[0] == '0' && g_ascii_isdigit(digits[1]);
    return !padded && value_parse_number(text, number) &&
           (value_looks_float(text) || strlen(digits) <= INTEGER_DIGITS_MAX);
}

Choice params_choice_of(const Node *node)
{
    Choice choice = {.text = node->text, .type = CHOICE_TEXT};
    double number;
    if (node->quoted)
        return choice;
    if (value_is(node, "null") || value_is(node, "~"))
        return (Choice){.text = node->text, .type = CHOICE_NULL};
    if (value_is(node, "true") || value_is(node, "false"))
        return (Choice){.text = node->text, .type = CHOICE_BOOL, .number = value_is(node, "true")};
    return is_number(node->text, &number)
               ? (Choice){.text = node->text, .type = CHOICE_NUMBER, .number = number}
               : choice;
}

/* Equal for choices that a trial cannot tell apart in JSON. To many scripts 1 is not 1.0. */
static char *choice_identity(const Choice *choice)
{
    bool by_text = choice->type == CHOICE_TEXT ||
                   (choice->type == CHOICE_NUMBER && !value_looks_float(choice->text));
    NumberText number = number_exact(choice->number);
    return g_strdup_printf("%d%d%d%s", choice->type, choice->is_json, by_text,
                           by_text ? choice->text : number.text);
}

static bool add_choice(Param *param, const Node *node, GError **error)
{
    if (node->kind != NODE_SCALAR) {
        param->choices[param->n_choices++] = (Choice){.text = literal_json(node), .is_json = true};
        return true;
    }
    if (node_is_blank(node))
        return fail_at(error, node,
                       "a value of '%s' is empty; remove it, or write null to pass nothing",
                       param->name);
    Choice *choice = &param->choices[param->n_choices++];
    *choice = params_choice_of(node);
    choice->text = g_strdup(choice->text);
    return true;
}

static bool read_constant(Param *param, const Node *node, GError **error)
{
    param->kind = PARAM_CONSTANT;
    param->choices = g_new(Choice, 1);
    return add_choice(param, node, error);
}

static int compare_choices_cb(const void *first, const void *second)
{
    const Choice *a = first, *b = second;
    return a->number != b->number ? (a->number < b->number ? -1 : 1) : strcmp(a->text, b->text);
}

/* Several numbers that were meant to stand apart, as a list's items or a range's ends. */
static bool check_not_run_together(const Node *node, bool is_whole_list, GError **error)
{
#define NUMBER "[-+]?[\\d.]++(?:e[-+]?\\d+)?"
    static const char dashed[] = "^" NUMBER "(?:(?: - | to | *(?:–|—|，) *)" NUMBER ")+\\z";
    static const char spaced[] = "^" NUMBER "(?:[ ;]+" NUMBER ")+\\z";
    if (!node->text || node->quoted || !strpbrk(node->text, " ;\xe2\xef") ||
        !(g_regex_match_simple(dashed, node->text, G_REGEX_RAW, 0) ||
          (is_whole_list && g_regex_match_simple(spaced, node->text, G_REGEX_RAW, 0))))
        return true;
    return fail_at(error, node,
                   "'%.60s' would be passed as one value; write a range like 1..8 or choices like "
                   "[1, 2], or in a file quote it",
                   node->text);
}

/* For values with nothing but a comma between: 0,001 and 1,000 are one number to their writer. */
static bool check_not_cut(const Node *before, const Node *item, GError **error)
{
    bool is_padded =
        item->text[0] == '0' && item->text[1] && !item->text[strspn(item->text, G_CSET_DIGITS)];
    return !is_padded || value_looks_float(before->text) ||
           !is_number(before->text, &(double){0}) ||
           fail_at(error, before,
                   "'%.30s,%.30s' would be two choices; write one number like 0.001 or 1000, or "
                   "two with a space after the comma%s",
                   before->text, item->text, before->place.line ? "" : ", as in -p 'month=12, 01'");
}

static bool is_just_a_comma_between(const Node *before, const Node *item)
{
    return before->text && item->text && !before->quoted && !item->quoted &&
           item->place.line == before->place.line &&
           item->place.column == before->place.column + strlen(before->text) + 1;
}

/* `weights` may be NULL. */
static bool read_choices(Param *param, const Node *list, const Node *weights, GError **error)
{
    guint count = node_count(list);
    if (count == 0 || count > CHOICES_MAX)
        return fail_at(error, list, "'%s' has %u choices; give from 1 to %d", param->name, count,
                       CHOICES_MAX);
    param->kind = count == 1 ? PARAM_CONSTANT : PARAM_CHOICE;
    param->choices = g_new0(Choice, count);
    param->ordered = count > 1;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < count; i++) {
        const Node *item = node_at(list, i), *before = i > 0 ? node_at(list, i - 1) : NULL;
        if (!check_not_run_together(item, count == 1, error) ||
            (before && is_just_a_comma_between(before, item) &&
             !check_not_cut(before, item, error)) ||
            !add_choice(param, item, error))
            return false;
        if (!g_hash_table_add(seen, choice_identity(&param->choices[i])))
            return fail_at(error, item, "'%.60s' is a duplicate choice of '%s'; remove it",
                           param->choices[i].text, param->name);
        param->ordered &= param->choices[i].type == CHOICE_NUMBER;
    }
    if (weights && !distribution_read_weights(param, weights, error))
        return false;
    if (param->ordered)
        qsort(param->choices, count, sizeof(Choice), compare_choices_cb);
    return true;
}

static bool read_comma_choices(Param *param, const Node *node, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(node->text, ",", -1);
    g_autoptr(Node) list = node_new(NODE_LIST, node->place);
    for (char **part = parts; *part; part++) {
        bool is_close = part > parts && !g_ascii_isspace(**part);
        g_strstrip(*part);
        bool cuts_brackets = part[1] && strpbrk(*part, "([{") && !strpbrk(*part, ")]}");
        if (cuts_brackets || range_is_meant(*part))
            return fail_at(error, node,
                           "'%.60s' mixes commas with brackets or a range; write choices like "
                           "a,b,c, a range like 0.1..0.5, or in a file {value: ...} to pass it as "
                           "it is",
                           node->text);
        g_ptr_array_add(list->items, node_new_scalar(*part, false, node->place));
        guint last = node_count(list) - 1;
        if (is_close && !check_not_cut(node_at(list, last - 1), node_at(list, last), error))
            return false;
    }
    return read_choices(param, list, NULL, error);
}

static bool read_short_form(Param *param, const Node *node, GError **error)
{
    for (guint i = 0; node->kind == NODE_LIST && i < node_count(node); i++)
        if (node_at(node, i)->kind != NODE_SCALAR)
            return fail_at(error, node_at(node, i),
                           "a value of '%s' is a list or a map; quote it to pass its text, or "
                           "write {choices: [...]}",
                           param->name);
    if (node->kind == NODE_LIST)
        return read_choices(param, node, NULL, error);
    if (node->kind == NODE_MAP || node_is_blank(node))
        return fail_expected(error, node, "a range such as 1..8, choices or a constant");
    if (strchr(node->text, ','))
        return read_comma_choices(param, node, error);
    if (range_is_meant(node->text))
        return range_read(param, node, error);
    if (!value_is(node, "on/off") && !value_is(node, "off/on"))
        return check_not_run_together(node, false, error) && read_constant(param, node, error);
    param->kind = PARAM_SWITCH;
    param->n_choices = 2;
    param->choices = g_new(Choice, 2);
    param->choices[0] = (Choice){.text = g_strdup("off"), .type = CHOICE_BOOL};
    param->choices[1] = (Choice){.text = g_strdup("on"), .type = CHOICE_BOOL, .number = 1};
    return true;
}

/* The index of the choice that fits best, or NAN: so 0.001 finds 1e-3, and 1 finds "1". */
static double find_choice(const Param *param, const Node *node)
{
    Choice wanted = params_choice_of(node);
    double index = NAN;
    int best_fit = 0;
    for (guint i = 0; i < param->n_choices; i++) {
        const Choice *choice = &param->choices[i];
        bool same_type = choice->type == wanted.type;
        bool is_alike = choice->is_json ? literal_is_alike(choice->text, wanted.text)
                                        : same_type && wanted.type != CHOICE_TEXT &&
                                              choice->number == wanted.number;
        int fit = g_str_equal(choice->text, wanted.text) ? 2 + same_type : is_alike;
        if (fit > best_fit) {
            best_fit = fit;
            index = i;
        }
    }
    return index;
}

bool params_read_value(const Param *param, const Node *node, const char *what, double *value,
                       GError **error)
{
    g_autofree char *json = node->kind == NODE_SCALAR ? NULL : literal_json(node);
    for (guint i = 0; json && i < param->n_choices; i++) {
        *value = i;
        if (param->choices[i].is_json && g_str_equal(param->choices[i].text, json))
            return true;
    }
    if (json || node_is_blank(node))
        return fail_expected(error, node, "one value");
    double number;
    *value = NAN;
    if (!param_is_range(param))
        *value = find_choice(param, node);
    else if (value_parse_number(node->text, &number) && param_has(param, number))
        *value = number;
    if (!isnan(*value))
        return true;
    g_autofree char *kind = render_kind(param);
    return fail_at(error, node, "the %s '%.60s' is not a value of '%s' (%s); change one of them",
                   what, node->text, param->name, kind);
}

const char *const params_pass_names[] = {
    [PASS_FLAGS] = "flags",         [PASS_EQUALS] = "equals",       [PASS_WORDS] = "words",
    [PASS_PAIRS] = "pairs",         [PASS_PAIRS_ADD] = "pairs+",    [PASS_PAIRS_FORCE] = "pairs++",
    [PASS_SWITCHES] = "switches",   [PASS_HYDRA] = "hydra",         [PASS_HYDRA_ADD] = "hydra+",
    [PASS_HYDRA_FORCE] = "hydra++", [PASS_SYNE_TUNE] = "syne-tune", [PASS_SAGEMAKER] = "sagemaker",
    [PASS_CONFIG] = "config",       [PASS_NONE] = "none",           NULL};

bool params_read_pass(const Node *node, PassStyle *pass, GError **error)
{
    int index = value_keyword(node, params_pass_names, error);
    *pass = MAX(index, 0);
    return index >= 0;
}

const Member params_long_form[] = {
    {"range", {.form = "range", .about = "Its ends, with log: before them or :STEP after them"}},
    {"choices", {.form = "values", .about = "Its values, each as it is written"}},
    {"value", {.form = "anything", .about = "A constant, whatever it looks like"}},
    {"normal", {.form = "pair", .about = "Its mean and its standard deviation"}},
    {"log_normal", {.form = "pair", .about = "The mean and standard deviation of its logarithm"}},
    {"beta", {.form = "pair", .about = "The a and b of a beta distribution"}},
    {"round", {.form = "number", .about = "Each draw is rounded to a multiple of this"}},
    {"weights", {.form = "numbers", .about = "How likely each choice is in a random draw"}},
    {"default", {.form = "anything", .about = "Its value in trial 1"}},
    {"pass", {.words = params_pass_names, .about = "How it is appended to the command"}},
    {"when", {.form = "rule", .about = "It is active only where this expression is true"}},
    {0},
};

static bool read_values(Param *param, const Node *map, bool is_drawn, GError **error)
{
    const Node *range = node_get(map, "range"), *choices = node_get(map, "choices");
    const Node *value = node_get(map, "value"), *weights = node_get(map, "weights");
    guint n_kinds = 0;
    for (guint i = 0; i < LONG_FORM_KINDS; i++)
        n_kinds += node_get(map, params_long_form[i].name) != NULL;
    if (n_kinds != 1)
        return fail_at(error, map,
                       "'%s' needs exactly one of range, choices and value, or a distribution",
                       param->name);
    if (choices && choices->kind == NODE_LIST)
        return read_choices(param, choices, weights, error);
    if (weights)
        return fail_at(error, weights, "weights go with a list under `choices`");
    if (!range && !choices)
        return value ? read_constant(param, value, error)
                     : distribution_read(param, distribution_find(map), is_drawn, error);
    if (!read_short_form(param, range ? range : choices, error))
        return false;
    /* `range: [0.1, 0.5]` reads like two ends, so it must not pass for two choices. */
    if (range && (range->kind == NODE_LIST || param->kind == PARAM_CONSTANT))
        return fail_expected(error, range,
                             "a range such as 0.1..0.5 (a list goes under `choices`)");
    return true;
}

static bool read_long_form(Param *param, const Node *map, bool is_drawn, GError **error)
{
    const char *keys[G_N_ELEMENTS(params_long_form)];
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        keys[i] = params_long_form[i].name;
    for (guint i = 0; i < node_count(map); i++) {
        const Node *key = node_at(map, i)->key;
        if (g_str_equal(key->text, "values"))
            return fail_at(error, key, "unknown key 'values'; did you mean 'choices'?");
        if (!g_strv_contains(keys, key->text))
            return fail_unknown_key(error, key, keys);
    }
    const Node *pass = node_get(map, "pass"), *step = node_get(map, "round");
    const Node *default_value = node_get(map, "default");
    return read_values(param, map, is_drawn, error) &&
           (!step || distribution_read_round(param, step, error)) &&
           (!pass || params_read_pass(pass, &param->pass, error)) &&
           (!default_value ||
            params_read_value(param, default_value, "default", &param->default_value, error));
}

bool params_check_name(const Node *key, const char *what, GError **error)
{
    if (!value_name(key, error))
        return false;
    if (g_strv_contains(placeholder_builtins, key->text) &&
        !g_strv_contains(placeholder_builtins + BUILTIN_SEED, key->text))
        return fail_at(error, key, "besom itself fills {%s}; choose another name", key->text);
    if (key->text[placeholder_name_length(key->text)])
        return fail_at(error, key,
                       "'%s' cannot name %s; start with a letter, and go on with letters, "
                       "digits or _ - . /",
                       key->text, what);
    return true;
}

bool params_read_groups(Space *space, const Node *list, GError **error)
{
    if (list->kind != NODE_LIST)
        return fail_expected(error, list, "a list such as [optimizer]");
    space->groups = g_new0(char *, node_count(list) + 1);
    for (guint i = 0; i < node_count(list); i++) {
        if (!value_name(node_at(list, i), error))
            return false;
        space->groups[i] = g_strdup(node_at(list, i)->text);
        for (guint j = 0; j < space->n_params; j++)
            if (g_str_equal(space->params[j].name, space->groups[i]))
                return fail_at(error, node_at(list, i),
                               "'%s' is both a group and a parameter; name a member, as in %s.NAME",
                               space->groups[i], space->groups[i]);
    }
    return true;
}

bool params_read(Space *space, const Node *map, const Node *experiment, GError **error)
{
    const Node *search = node_get(experiment, "search");
    bool is_drawn = search && (value_is(search, "random") || value_is(search, "sobol"));
    /* The names in a W&B script's configuration were not chosen with placeholders in mind. */
    bool takes_any_name = node_get(experiment, "wandb") != NULL;
    if (map->kind != NODE_MAP)
        return fail_expected(error, map, "lines such as 'lr: log:1e-5..1e-1'");
    if (node_count(map) > PARAMS_MAX)
        return fail_at(error, node_at(map, PARAMS_MAX)->key,
                       "more than %d parameters, which is the limit", PARAMS_MAX);
    space->params = g_new0(Param, node_count(map));
    for (guint i = 0; i < node_count(map); i++) {
        const Node *node = node_at(map, i);
        Param *param = &space->params[space->n_params++];
        param->name = g_strdup(node->key->text);
        param->default_value = NAN;
        bool is_excused = takes_any_name && g_strv_contains(placeholder_builtins, param->name);
        if ((!is_excused && !params_check_name(node->key, "a parameter", error)) ||
            !(node->kind == NODE_MAP ? read_long_form(param, node, is_drawn, error)
                                     : read_short_form(param, node, error)))
            return false;
    }
    return true;
}

void params_clear(Space *space)
{
    for (guint i = 0; i < space->n_params; i++) {
        Param *param = &space->params[i];
        for (guint j = 0; j < param->n_choices; j++)
            g_free(param->choices[j].text);
        g_free(param->choices);
        g_free(param->name);
    }
    g_free(space->params);
    g_strfreev(space->groups);
}

int params_find(const Space *space, const Node *name, GError **error)
{
    g_autofree const char **names = g_new0(const char *, space->n_params + 1);
    for (guint i = 0; i < space->n_params; i++) {
        names[i] = space->params[i].name;
        if (g_str_equal(names[i], name->text))
            return (int)i;
    }
    g_autofree char *hint = text_did_you_mean(name->text, names);
    place_error(error, name->place, "there is no parameter '%.60s'%s", name->text, hint);
    return -1;
}
