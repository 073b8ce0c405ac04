#include "lessons/lessons.h"

#include "base/text.h"
#include "lessons/sheet.h"
#include "spec/conditions.h"
#include "spec/render.h"
#include "store/home.h"
#include "store/reader.h"

#include <jansson.h>
#include <math.h>

typedef struct {
    const Spec *spec, *earlier;
    const Param **namesakes; /* for each parameter, the earlier one of its name; or NULL */
    Standings *standings;
    GPtrArray *lessons;
    bool is_same_work; /* a point would be run and scored as it was then */
} Gathering;

static const Param *find_param(const Space *space, const char *name)
{
    for (guint i = 0; i < space->n_params; i++)
        if (g_str_equal(space->params[i].name, name))
            return &space->params[i];
    return NULL;
}

static double number_of(const Param *param, double value)
{
    if (param_is_range(param))
        return value;
    const Choice *choice = &param->choices[(guint)value];
    return choice->type == CHOICE_NUMBER ? choice->number : NAN;
}

/* Beyond either end there is no telling how near it is. */
static double nearest_choice(const Param *param, double number)
{
    const Choice *choices = param->choices;
    if (!(number >= choices[0].number && number <= choices[param->n_choices - 1].number))
        return NAN;
    guint index = 0;
    while (index + 1 < param->n_choices &&
           choices[index + 1].number - number < number - choices[index].number)
        index++;
    return index;
}

/* An earlier value, as one of `param`; NAN if it can be none. Clears `is_exact` if it is only
 * near. */
static double carry_value(const char *text, double number, const Param *param, bool *is_exact)
{
    if (param_is_range(param)) {
        *is_exact &= param_has(param, number);
        return param->log && number <= 0 ? NAN : number;
    }
    for (guint i = 0; i < param->n_choices; i++)
        if (number_of(param, i) == number || g_str_equal(param->choices[i].text, text))
            return i;
    *is_exact = false;
    return param->kind == PARAM_CONSTANT ? 0 : param->ordered ? nearest_choice(param, number) : NAN;
}

/* Gives the parameters that have none their default, or their middle. */
static double *filled_in(const Space *space, const double *point)
{
    double *filled = g_new(double, space->n_params + 1);
    space_default_point(space, filled);
    for (guint i = 0; i < space->n_params; i++)
        filled[i] = isnan(point[i]) ? filled[i] : point[i];
    return filled;
}

static bool is_settled(const Spec *spec, const double *point)
{
    g_autofree double *settled = filled_in(&spec->space, point);
    conditions_settle(spec, settled);
    for (guint i = 0; i < spec->space.n_params; i++)
        if (!isnan(settled[i]) != !isnan(point[i]))
            return false;
    return true;
}

static void keep(Gathering *gathering, const double *point, const double *scores, bool is_exact)
{
    const Spec *spec = gathering->spec;
    g_autofree Lesson *lesson = lesson_new(&spec->space);
    for (guint i = 0; i < spec->space.n_params; i++)
        lesson->point[i] = point[i];
    for (guint i = 0; i < spec->n_objectives; i++) {
        lesson->scores[i] = scores[i];
        if (!isfinite(scores[i]))
            return;
    }
    is_exact = is_exact && gathering->is_same_work && is_settled(spec, point);
    lesson->kind = is_exact ? LESSON_TRIED : LESSON_HINT;
    g_ptr_array_add(gathering->lessons, g_steal_pointer(&lesson));
}

static void carry(Gathering *gathering, const double *point, const double *scores, bool is_exact)
{
    const Space *space = &gathering->spec->space, *earlier = &gathering->earlier->space;
    g_autofree double *carried = g_new(double, space->n_params + 1);
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i], *was = gathering->namesakes[i];
        /* What was not tuned before was, most likely, left at its default. */
        carried[i] = was ? NAN : param->default_value;
        double value = was ? point[was - earlier->params] : NAN;
        if (!was || isnan(value))
            continue;
        g_autofree char *text = param_is_range(param) ? NULL : render_value(was, value);
        carried[i] = carry_value(text, number_of(was, value), param, &is_exact);
        if (isnan(carried[i]))
            return;
    }
    keep(gathering, carried, scores, is_exact);
}

static void carry_row(Gathering *gathering, const Columns *columns, const SheetResult *result)
{
    const Space *space = &gathering->spec->space;
    g_autofree double *carried = g_new(double, space->n_params + 1);
    bool is_exact = true;
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        const SheetValue *value = &result->values[i];
        if (!value->text) {
            bool has_column = columns->params[i] >= 0;
            carried[i] = has_column                      ? NAN
                         : param->kind == PARAM_CONSTANT ? 0
                                                         : param->default_value;
            continue;
        }
        carried[i] = carry_value(value->text, value->number, param, &is_exact);
        if (isnan(carried[i]))
            return;
    }
    /* A tuner that knows no conditions gives a value even to a parameter that is inactive. */
    if (is_exact && columns->is_same_space) {
        g_autofree double *settled = filled_in(space, carried);
        conditions_settle(gathering->spec, settled);
        for (guint i = 0; i < space->n_params; i++)
            carried[i] = isnan(settled[i]) ? NAN : carried[i];
    }
    keep(gathering, carried, result->scores, is_exact);
}

/* The earlier objective whose scores can stand for those of `objective`; or NULL. */
static const Objective *find_objective(const Spec *spec, const Spec *earlier,
                                       const Objective *objective)
{
    for (guint i = 0; i < earlier->n_objectives; i++) {
        const Objective *was = &earlier->objectives[i];
        bool is_same_best = spec->score == SCORE_BEST && was->maximize == objective->maximize;
        if (g_str_equal(was->name, objective->name) &&
            (earlier->score == SCORE_LAST || is_same_best))
            return was;
    }
    return NULL;
}

/* A metric that was no objective, or was scored by its best, still has its last value stored. */
static void carry_scores(const Gathering *gathering, const double *stored, const char *metrics_json,
                         double scores[OBJECTIVES_MAX])
{
    const Spec *spec = gathering->spec, *earlier = gathering->earlier;
    for (guint i = 0; i < spec->n_objectives; i++) {
        const Objective *objective = &spec->objectives[i];
        const Objective *was = find_objective(spec, earlier, objective);
        scores[i] = was ? stored[was - earlier->objectives] : NAN;
        json_auto_t *metrics = isnan(scores[i]) && metrics_json
                                   ? json_loads(metrics_json, JSON_DECODE_INT_AS_REAL, NULL)
                                   : NULL;
        if (json_is_number(json_object_get(metrics, objective->name)))
            scores[i] = json_number_value(json_object_get(metrics, objective->name));
    }
}

static void carry_trial_cb(const TrialRecord *record, const char *json G_GNUC_UNUSED, void *data)
{
    Gathering *gathering = data;
    TrialRecord rescored = *record;
    carry_scores(gathering, record->scores, record->metrics, rescored.scores);
    PointResult result;
    if (standings_add(gathering->standings, &rescored, &result) && result.is_scored)
        carry(gathering, record->point, result.scores, true);
}

static bool is_same_work(const Spec *spec, const Spec *earlier)
{
    for (guint i = 0; i < spec->space.n_params; i++)
        if (!find_param(&earlier->space, spec->space.params[i].name))
            return false;
    for (guint i = 0; i < spec->n_objectives; i++) {
        const Objective *was = find_objective(spec, earlier, &spec->objectives[i]);
        if ((!was && spec->score == SCORE_BEST) ||
            g_strcmp0(spec->objectives[i].pattern, was ? was->pattern : NULL) != 0)
            return false;
    }
    return spec->space.n_params == earlier->space.n_params && spec->score == earlier->score &&
           spec->repeats <= earlier->repeats &&
           g_strv_equal((const char *const *)spec->command, (const char *const *)earlier->command);
}

static bool may_be_tried(const Spec *spec, const double *point)
{
    const Space *space = &spec->space;
    g_autofree double *settled = filled_in(space, point);
    for (guint i = 0; i < space->n_params; i++)
        if (param_is_range(&space->params[i]) && !param_has(&space->params[i], settled[i]))
            return false;
    conditions_settle(spec, settled);
    return conditions_allow(spec, settled);
}

/* Keeps every lesson from barring `point`. */
static void let_be_tried(const Spec *spec, const GPtrArray *lessons, const double *point)
{
    g_autofree double *settled = filled_in(&spec->space, point);
    conditions_settle(spec, settled);
    for (guint i = 0; i < lessons->len; i++) {
        Lesson *lesson = lessons->pdata[i];
        if (space_same_point(&spec->space, lesson->point, settled))
            lesson->kind = LESSON_HINT;
    }
}

/* The best is run again, which gives the new experiment a result of its own to beat. So are the
 * points that the user lists. */
static void let_some_be_tried(const Spec *spec, const GPtrArray *lessons)
{
    Lesson *best = NULL;
    for (guint i = 0; i < lessons->len; i++) {
        Lesson *lesson = lessons->pdata[i];
        if (score_beats(&spec->objectives[0], lesson->scores[0], best ? best->scores[0] : NAN) &&
            may_be_tried(spec, lesson->point))
            best = lesson;
    }
    for (guint i = 0; i < spec->first_points->len; i++)
        let_be_tried(spec, lessons, spec->first_points->pdata[i]);
    if (best) {
        let_be_tried(spec, lessons, best->point);
        best->kind = LESSON_FIRST;
    }
}

static bool gather(Gathering *gathering, const Experiment *earlier, GError **error)
{
    g_autoptr(GPtrArray) handed_down = experiment_lessons(earlier, error);
    for (guint i = 0; handed_down && i < handed_down->len; i++) {
        const Lesson *lesson = handed_down->pdata[i];
        double scores[OBJECTIVES_MAX];
        carry_scores(gathering, lesson->scores, NULL, scores);
        carry(gathering, lesson->point, scores, lesson->kind == LESSON_TRIED);
    }
    return handed_down &&
           experiment_each_trial(earlier, (TrialQuery){0}, carry_trial_cb, gathering, error);
}

static bool gather_experiment(const Spec *spec, GPtrArray *lessons, GError **error)
{
    g_autofree char *folder = home_find(spec->from, error);
    g_autoptr(Experiment) earlier = folder ? experiment_open(folder, error) : NULL;
    if (!earlier)
        return false;
    /* Its trials are grouped as they were then, but scored by today's objectives. */
    Spec grouping = *spec;
    grouping.repeats = earlier->spec->repeats;
    g_autoptr(Standings) standings = standings_new(&grouping);
    g_autofree const Param **namesakes = g_new(const Param *, spec->space.n_params);
    for (guint i = 0; i < spec->space.n_params; i++)
        namesakes[i] = find_param(&earlier->spec->space, spec->space.params[i].name);
    Gathering gathering = {spec,      earlier->spec, namesakes,
                           standings, lessons,       is_same_work(spec, earlier->spec)};
    return gather(&gathering, earlier, error) &&
           (lessons->len > 0 ||
            fail(error, ERROR_MISTAKE,
                 "%s has no done trial that printed '%s' with values that these parameters can "
                 "take; leave --from out",
                 earlier->name, spec->objectives[0].name));
}

static bool gather_sheet(const Spec *spec, GPtrArray *lessons, GError **error)
{
    g_autoptr(Sheet) sheet = sheet_read(spec->from, spec, error);
    if (!sheet)
        return false;
    Gathering gathering = {.spec = spec, .lessons = lessons};
    for (guint i = 0; i < sheet->results->len; i++) {
        const SheetResult *result = sheet->results->pdata[i];
        gathering.is_same_work = sheet->columns.is_same_space && result->n_trials >= spec->repeats;
        carry_row(&gathering, &sheet->columns, result);
    }
    guint n_unfit = sheet->results->len - lessons->len;
    if (lessons->len > 0 && sheet->n_unfinished + n_unfit > 0)
        g_printerr("besom: --from leaves out %u trial%s that did not get to the end with a score, "
                   "and %u whose values these parameters cannot take\n",
                   sheet->n_unfinished, text_plural(sheet->n_unfinished), n_unfit);
    return lessons->len > 0 ||
           fail_csv(sheet->csv, 0, error,
                    "no result has values that these parameters can take; spell the choices as "
                    "the file does, or leave --from out");
}

/* An experiment comes first, since it is often named after a program in this folder. */
static bool names_file(const char *from)
{
    g_autofree char *folder = home_find(from, NULL);
    return !folder && !g_file_test(from, G_FILE_TEST_IS_DIR) &&
           (g_str_has_suffix(from, ".csv") || g_file_test(from, G_FILE_TEST_EXISTS));
}

GPtrArray *lessons_gather(const Spec *spec, GError **error)
{
    g_autoptr(GPtrArray) lessons = g_ptr_array_new_with_free_func(g_free);
    if (!spec->from)
        return g_steal_pointer(&lessons);
    if (!(names_file(spec->from) ? gather_sheet : gather_experiment)(spec, lessons, error)) {
        g_prefix_error(error, "--from: ");
        return NULL;
    }
    let_some_be_tried(spec, lessons);
    return g_steal_pointer(&lessons);
}

void lessons_put_best_first(const GPtrArray *lessons, Spec *spec)
{
    for (guint i = 0; i < lessons->len; i++) {
        const Lesson *lesson = lessons->pdata[i];
        if (lesson->kind == LESSON_FIRST)
            g_ptr_array_add(spec->first_points, filled_in(&spec->space, lesson->point));
    }
}

void lessons_teach(const GPtrArray *lessons, Searcher *searcher)
{
    for (guint i = 0; i < lessons->len; i++) {
        const Lesson *lesson = lessons->pdata[i];
        searcher_teach(searcher, lesson->point, lesson->scores, lesson->kind == LESSON_TRIED);
    }
}
