/* A CSV for --from, from its bytes to what a searcher suggests once it has been taught the rows. */
#include "host.h"

#include "lessons/lessons.h"
#include "specs.h"

#include <math.h>

static void check_lesson(const Space *space, const Lesson *lesson)
{
    require(isfinite(lesson->scores[0]), "%g", lesson->scores[0]);
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        double value = lesson->point[i];
        if (lesson->kind == LESSON_HINT && param_is_range(param))
            require(!isinf(value) && !(param->log && value <= 0), "%s is %g", param->name, value);
        else if (!isnan(value))
            specs_check_value(param, value);
    }
}

static void say_nothing(const char *text)
{
}

void try_lessons(const char *input, size_t size)
{
    static const char *const searches[] = {"tpe", "gp", "cmaes"};
    g_autofree char *text = g_strdup_printf(
        "command: train\nminimize: loss\nseed: 1\nbudget: {trials: 9}\nfrom: old.csv\nsearch: %s\n"
        "parameters:\n"
        "  lr: log:1e-5..1\n  net.depth: 1..8\n  drop: {range: '0..1:0.1', default: 0.5}\n"
        "  opt: {choices: [adam, null, [1, 2]]}\n  amp: on/off\n"
        "  batch: {choices: [16, 32, 64], when: amp}\n  epochs: 3\n",
        searches[size % G_N_ELEMENTS(searches)]);
    g_autoptr(Spec) spec = specs_load(text);
    const Space *space = &spec->space;
    fuzz_write("old.csv", input, size);
    g_set_printerr_handler(say_nothing);
    GError *error = NULL;
    g_autoptr(GPtrArray) lessons = lessons_gather(spec, &error);
    g_set_printerr_handler(NULL);
    if (!require_reason(lessons, &error))
        return;
    require(lessons->len > 0, "no lessons");
    for (guint i = 0; i < lessons->len; i++)
        check_lesson(space, lessons->pdata[i]);

    lessons_put_best_first(lessons, spec);
    g_autoptr(Searcher) searcher = searcher_new(spec);
    lessons_teach(lessons, searcher);
    g_autofree double *point = g_new(double, space->n_params);
    for (guint trial = 1; trial <= 3; trial++) {
        require(searcher_suggest(searcher, trial, point), "trial %u", trial);
        for (guint i = 0; i < space->n_params; i++)
            if (!space->params[i].conditional || !isnan(point[i]))
                specs_check_value(&space->params[i], point[i]);
    }
}
