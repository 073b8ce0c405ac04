#include "lessons/columns.h"

#include "base/text.h"

#include <string.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Optuna's and ours, Ray Tune's, Syne Tune's. W&B has none. */
static const char *const param_prefixes[] = {"params_", "params.", "config/", "config.",
                                             "config_", "",        NULL};
static const char *const metric_prefixes[] = {"values.",  "values_",     "value_", "metrics.",
                                              "summary.", "user_attrs_", "",       NULL};

typedef struct {
    const Csv *csv;
    bool *is_taken;
} Titles;

static char plain_letter(char letter)
{
    return letter == '-' ? '_' : letter == '/' ? '.' : g_ascii_tolower(letter);
}

static bool is_alike(const char *title, const char *name)
{
    name += strspn(name, "+"); /* Hydra's */
    for (title += strspn(title, "+"); *title && plain_letter(*title) == plain_letter(*name);
         title++)
        name++;
    return !*title && !*name;
}

/* A column serves one purpose, so that a parameter may be called `state` or `epoch`. */
static int take(const Titles *titles, const char *const *prefixes, const char *name, bool is_exact)
{
    for (const char *const *prefix = prefixes; *prefix; prefix++) {
        for (guint i = 0; i < titles->csv->n_columns; i++) {
            const char *title = titles->csv->titles[i];
            if (titles->is_taken[i] || !g_str_has_prefix(title, *prefix))
                continue;
            title += strlen(*prefix);
            if (is_exact ? g_str_equal(title, name) : is_alike(title, name)) {
                titles->is_taken[i] = true;
                return (int)i;
            }
        }
    }
    return -1;
}

static int take_named(const Titles *titles, const char *const *prefixes, const char *name)
{
    int column = take(titles, prefixes, name, true);
    return column >= 0 ? column : take(titles, prefixes, name, false);
}

static int take_first_of(const Titles *titles, const char *const *names)
{
    int column = -1;
    for (const char *const *name = names; column < 0 && *name; name++)
        column = take_named(titles, WORDS(""), *name);
    return column;
}

static bool has_title(const Csv *csv, const char *title)
{
    return g_strv_contains((const char *const *)csv->titles, title);
}

/* The caller frees it. */
static char *hint_at(const Titles *titles, const char *const *prefixes, const char *name)
{
    for (const char *const *prefix = prefixes; *prefix; prefix++) {
        for (guint i = 0; i < titles->csv->n_columns; i++) {
            const char *title = titles->csv->titles[i];
            if (!titles->is_taken[i] && g_str_has_prefix(title, *prefix) &&
                text_nearest(name, WORDS(title + strlen(*prefix))))
                return g_strdup_printf(", such as column %u (%.60s)", i + 1, title);
        }
    }
    return g_strdup("");
}

static bool has_other_params(const Titles *titles)
{
    for (guint i = 0; i < titles->csv->n_columns; i++)
        for (const char *const *prefix = param_prefixes; **prefix; prefix++)
            if (!titles->is_taken[i] && g_str_has_prefix(titles->csv->titles[i], *prefix))
                return true;
    return false;
}

static bool find_params(Columns *columns, const Titles *titles, const Space *space, GError **error)
{
    for (guint i = 0; i < space->n_params; i++)
        columns->params[i] = take(titles, param_prefixes, space->params[i].name, true);
    const Param *lacking = NULL;
    bool has_any = false;
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        if (columns->params[i] < 0)
            columns->params[i] = take(titles, param_prefixes, param->name, false);
        if (param->kind == PARAM_CONSTANT)
            continue;
        has_any |= columns->params[i] >= 0;
        lacking = !lacking && columns->params[i] < 0 ? param : lacking;
    }
    columns->is_same_space = !lacking && !has_other_params(titles);
    if (has_any || !lacking)
        return true;
    g_autofree char *hint = hint_at(titles, param_prefixes, lacking->name);
    return fail_csv(
        titles->csv, titles->csv->line, error,
        "no column is named as a parameter is; give the title '%s' to its column%s. (The "
        "titles must be on the first line.)",
        lacking->name, hint);
}

/* Optuna's have no names unless the study gave them some. Several are in the study's order, which
 * is known to be ours only if they all go one way. */
static int take_nameless(const Titles *titles, const Spec *spec, guint objective)
{
    guint count = spec->n_objectives;
    if (count == 1) {
        bool is_ours = has_title(titles->csv, "attempts"); /* which has every metric by name */
        return is_ours ? -1 : take(titles, WORDS(""), "value", true);
    }
    g_autofree char *title = g_strdup_printf("values_%u", objective);
    g_autofree char *beyond = g_strdup_printf("values_%u", count);
    bool is_in_order = spec->objectives[0].maximize == spec->objectives[count - 1].maximize &&
                       !has_title(titles->csv, beyond);
    return is_in_order ? take(titles, WORDS(""), title, true) : -1;
}

static bool find_objectives(Columns *columns, const Titles *titles, const Spec *spec,
                            GError **error)
{
    for (guint i = 0; i < spec->n_objectives; i++) {
        const char *name = spec->objectives[i].name;
        int *column = &columns->objectives[i];
        if ((*column = take_named(titles, metric_prefixes, name)) >= 0 ||
            (*column = take_nameless(titles, spec, i)) >= 0)
            continue;
        g_autofree char *hint = has_title(titles->csv, "values_0")
                                    ? g_strdup(", which is one of values_0, values_1 and so on")
                                    : hint_at(titles, metric_prefixes, name);
        return fail_csv(titles->csv, titles->csv->line, error,
                        "no column is named '%s', as the objective is; give that title to its "
                        "column%s",
                        name, hint);
    }
    return true;
}

static bool check_unique(const Titles *titles, GError **error)
{
    const Csv *csv = titles->csv;
    for (guint i = 0; i < csv->n_columns; i++)
        for (guint other = i + 1; titles->is_taken[i] && other < csv->n_columns; other++)
            if (!titles->is_taken[other] && g_str_equal(csv->titles[i], csv->titles[other]))
                return fail_csv(csv, csv->line, error,
                                "columns %u and %u are both named '%.60s'; rename the one that is "
                                "not meant",
                                i + 1, other + 1, csv->titles[i]);
    return true;
}

bool columns_find(Columns *columns, const Csv *csv, const Spec *spec, GError **error)
{
    g_autofree bool *is_taken = g_new0(bool, csv->n_columns);
    Titles titles = {csv, is_taken};
    columns->params = g_new(int, spec->space.n_params);
    if (!find_params(columns, &titles, &spec->space, error) ||
        !find_objectives(columns, &titles, spec, error) || !check_unique(&titles, error))
        return false;
    columns->state = take_first_of(&titles, WORDS("state", "status"));
    columns->passing_state = take_first_of(&titles, WORDS("st_status"));
    columns->counter = take_first_of(&titles, (const char *[]){spec->counter, NULL});
    if (columns->counter < 0)
        columns->counter = take_first_of(&titles, WORDS("training_iteration", "epoch", "step",
                                                        "_step", "global_step", "iteration"));
    columns->trial = take_first_of(&titles, WORDS("trial_id", "trial", "run_id"));
    if (columns->trial < 0 && columns->counter >= 0)
        columns->trial = take_first_of(&titles, WORDS("run", "name"));
    return true;
}
