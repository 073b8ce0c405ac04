#include "library/library.h"

#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "search/searcher.h"
#include "spec/conditions.h"
#include "spec/render.h"

#include <locale.h>
#include <math.h>

struct BesomSearch {
    Spec *spec;
    Searcher *searcher;
    GByteArray *is_told; /* for each trial */
    char *description, *refusal;
};

/* One for all searches, since OpenBLAS's serial build is for one thread at a time. */
static GMutex turn;

/* The process may have a locale in which printf writes 0,5. Returns the one to go back to. */
static locale_t begin_turn(void)
{
    g_mutex_lock(&turn);
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void end_turn(const locale_t *callers)
{
    freelocale(uselocale(*callers));
    g_mutex_unlock(&turn);
}

/* Until the end of the function. */
#define TAKE_TURN G_GNUC_UNUSED locale_t callers __attribute__((cleanup(end_turn))) = begin_turn()

#define refuse(search, ...) (text_take(&(search)->refusal, g_strdup_printf(__VA_ARGS__)), false)

static void describe_param(GString *out, const Param *param)
{
    const char *type = !param_is_range(param)     ? "choice"
                       : param->kind == PARAM_INT ? "int"
                                                  : "float";
    g_string_append_c(out, '{');
    json_put_text_at(out, "name", param->name);
    json_put_text_at(out, "type", type);
    json_put_bool_at(out, "conditional", param->conditional);
    json_put_key(out, "choices");
    g_string_append_c(out, '[');
    for (guint i = 0; i < param->n_choices; i++)
        render_json_value(json_next_item(out), param, i);
    g_string_append(out, "]}");
}

static char *describe(const Spec *spec)
{
    GString *out = g_string_new(NULL);
    g_string_printf(out, "{\"seed\": %" G_GUINT64_FORMAT ", \"objectives\": [", spec->seed);
    for (guint i = 0; i < spec->n_objectives; i++)
        json_put_text(json_next_item(out), spec->objectives[i].name);
    g_string_append(out, "], \"parameters\": [");
    for (guint i = 0; i < spec->space.n_params; i++)
        describe_param(json_next_item(out), &spec->space.params[i]);
    return g_string_free(g_string_append(out, "]}"), FALSE);
}

BesomSearch *besom_search_new(const char *experiment, char *message, unsigned size)
{
    TAKE_TURN;
    /* The caller runs the trials, and as many as it likes. */
    static const char *const command[] = {"true", NULL};
    static const SpecSetting settings[] = {{"trials", "1000000000"}, {"use", "none"}};
    SpecSource source = {NULL, experiment, settings, G_N_ELEMENTS(settings), command};
    g_autoptr(GError) error = NULL;
    Spec *spec = spec_load(&source, &error);
    if (!spec) {
        g_strlcpy(message, error->message, size);
        return NULL;
    }
    BesomSearch *search = g_new(BesomSearch, 1);
    *search = (BesomSearch){spec, searcher_new(spec), g_byte_array_new(), describe(spec), NULL};
    return search;
}

void besom_search_free(BesomSearch *search)
{
    if (!search)
        return;
    searcher_free(search->searcher);
    spec_free(search->spec);
    g_byte_array_unref(search->is_told);
    g_free(search->description);
    g_free(search->refusal);
    g_free(search);
}

const char *besom_search_describe(const BesomSearch *search)
{
    return search->description;
}

const char *besom_search_refusal(const BesomSearch *search)
{
    return search->refusal;
}

static guint count_trial(BesomSearch *search)
{
    return g_byte_array_append(search->is_told, &(guint8){false}, 1)->len;
}

unsigned besom_search_ask(BesomSearch *search, double *point)
{
    TAKE_TURN;
    bool is_found = searcher_suggest(search->searcher, search->is_told->len + 1, point);
    return is_found ? count_trial(search) : 0;
}

static bool is_scored(const Spec *spec, const double *scores)
{
    for (guint i = 0; scores && i < spec->n_objectives; i++)
        if (!isfinite(scores[i]))
            return false;
    return scores != NULL;
}

bool besom_search_tell(BesomSearch *search, unsigned trial, const double *scores)
{
    TAKE_TURN;
    if (trial == 0 || trial > search->is_told->len)
        return refuse(search, "this searcher has no trial %u; tell it of those it gave", trial);
    if (search->is_told->data[trial - 1])
        return refuse(search, "trial %u has its result already; tell each trial once", trial);
    search->is_told->data[trial - 1] = true;
    searcher_observe(search->searcher, trial, is_scored(search->spec, scores) ? scores : NULL);
    return true;
}

static bool is_legal(const Param *param, double value)
{
    if (param_is_range(param))
        return param_has(param, value);
    return value >= 0 && value < param->n_choices && value == floor(value);
}

static bool refuse_value(BesomSearch *search, const Param *param, double value)
{
    g_autofree char *kind = render_kind(param);
    if (isnan(value))
        return refuse(search, "'%s' (%s) has no value; give it one", param->name, kind);
    return refuse(search, "%s is not a value of '%s' (%s); change one of them",
                  number_exact(value).text, param->name, kind);
}

unsigned besom_search_recall(BesomSearch *search, const double *point)
{
    TAKE_TURN;
    const Space *space = &search->spec->space;
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        if (!isnan(point[i]) && !is_legal(param, point[i]))
            return refuse_value(search, param, point[i]);
    }
    guint trial = count_trial(search);
    searcher_add(search->searcher, trial, point);
    return trial;
}

/* Fills in constants, and settles. Returns the first parameter that keeps `point` from being one of
 * the space, which is then left as it was; or NULL. */
static const Param *settle(const Spec *spec, double *point)
{
    const Space *space = &spec->space;
    g_autofree double *settled = g_new(double, space->n_params + 1);
    space_default_point(space, settled);
    for (guint i = 0; i < space->n_params; i++)
        settled[i] = is_legal(&space->params[i], point[i]) ? point[i] : settled[i];
    conditions_settle(spec, settled);
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        if (!isnan(settled[i]) && param->kind != PARAM_CONSTANT && !is_legal(param, point[i]))
            return param;
    }
    for (guint i = 0; i < space->n_params; i++)
        point[i] = settled[i];
    return NULL;
}

unsigned besom_search_add(BesomSearch *search, double *point)
{
    TAKE_TURN;
    const Param *faulty = settle(search->spec, point);
    if (faulty)
        return refuse_value(search, faulty, point[faulty - search->spec->space.params]);
    guint trial = count_trial(search);
    searcher_add_queued(search->searcher, trial, point);
    return trial;
}

bool besom_search_teach(BesomSearch *search, const double *point, const double *scores)
{
    TAKE_TURN;
    const Space *space = &search->spec->space;
    if (search->is_told->len > 0)
        return refuse(search, "earlier results come before the first trial");
    g_autofree double *lesson = g_new(double, space->n_params + 1);
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        lesson[i] = point[i];
        if (param_is_range(param) ? isinf(point[i])
                                  : !isnan(point[i]) && !is_legal(param, point[i]))
            return refuse_value(search, param, point[i]);
    }
    bool is_tried = !settle(search->spec, lesson);
    if (is_scored(search->spec, scores))
        searcher_teach(search->searcher, lesson, scores, is_tried);
    return true;
}
