/* Ranges and the values of flags, expressions, and whole experiment files. Each goes through
 * spec_load, and a spec that it accepts must then hold up in all that a run does with it. */
#include "specs.h"

#include "spec/conditions.h"
#include "spec/needs.h"
#include "spec/render.h"

#include <math.h>
#include <string.h>

void specs_check_value(const Param *param, double value)
{
    if (param_is_range(param))
        require(value >= param->low && value <= param->high && param_has(param, value) &&
                    (param->kind == PARAM_FLOAT || value == floor(value)),
                "%.17g, of %.17g..%.17g:%.17g", value, param->low, param->high, param->step);
    else
        require(value >= 0 && value < param->n_choices && value == floor(value), "%g", value);
    double unit = param_to_unit(param, value);
    require(unit >= 0 && unit <= 1, "%.17g is at %.17g", value, unit);
    if (isfinite(param_count(param))) {
        double index = param_index_of(param, value);
        require(index >= 0 && index < param_count(param) && param_value_at(param, index) == value,
                "%.17g has index %.17g", value, index);
    }
}

static void check_rule_cb(const NeedRule *rule, void *data)
{
    require(rule->rule && !(rule->value < 0), "%s", rule->name);
}

static void check_needs(const Spec *spec, const double *point)
{
    Needs needs;
    GError *error = NULL;
    if (!require_reason(needs_at(spec, point, &needs, &error), &error))
        return;
    needs_explain(spec, point, check_rule_cb, NULL);
    for (const Bundle *bundle = needs.bundles; bundle < needs.bundles + needs.n_bundles; bundle++) {
        require(bundle->count > 0 && bundle->gpus >= 0 && bundle->gpu_memory >= 0, "a bundle");
        for (guint pool = 0; pool < POOLS_MAX; pool++)
            require(bundle->pools[pool] >= 0, "pool %u", pool);
    }
}

/* Appends all that a trial gets at the point which `unit` stands for. */
static void put_trial(GString *out, const Spec *spec, double unit)
{
    const Space *space = &spec->space;
    g_autofree double *point = g_new(double, space->n_params + 1);
    for (guint i = 0; i < space->n_params; i++) {
        specs_check_value(&space->params[i], param_from_unit(&space->params[i], unit));
        point[i] = param_draw(&space->params[i], i % 2 ? 1 - unit : unit);
        specs_check_value(&space->params[i], point[i]);
    }
    conditions_settle(spec, point);
    g_string_append(out, conditions_allow(spec, point) ? "\nallowed" : "\nforbidden");
    check_needs(spec, point);

    TrialPlace place = {1, "trial", "trial/checkpoint", .n_cpus = 1, .is_shown = true};
    g_autofree char *flat = render_params_json(space, point);
    g_autofree char *nested = render_nested_json(space, point);
    require_json(flat);
    require_json(nested);
    g_string_append(out, flat);
    g_auto(GStrv) words = render_command(spec, point, &place);
    g_auto(GStrv) files = render_files(spec, point, &place);
    g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func(g_free);
    render_variables(variables, spec, point, &place);
    g_free(render_events_folder(spec, &place));
    for (char **word = words; *word; word++)
        g_string_append_printf(out, "\n%s", *word);
    for (char **file = files; file && *file; file++)
        g_string_append_printf(out, "\n%s", *file);
}

static char *sum_up(const Spec *spec, double unit)
{
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < spec->space.n_params; i++) {
        const Param *param = &spec->space.params[i];
        g_autofree char *kind = render_kind(param);
        g_string_append_printf(out, "%s: %s\n", param->name, kind);
        if (!isnan(param->default_value))
            specs_check_value(param, param->default_value);
    }
    put_trial(out, spec, 0);
    put_trial(out, spec, unit);
    put_trial(out, spec, 1);
    return g_string_free(out, FALSE);
}

Spec *specs_load(const char *text)
{
    GError *error = NULL;
    Spec *spec = spec_load(&(SpecSource){.text = text}, &error);
    require(spec, "%s, in\n%s", error->message, text);
    return spec;
}

void specs_try(const SpecSource *source)
{
    GError *error = NULL;
    g_autoptr(Spec) spec = spec_load(source, &error);
    require(spec || error->code == ERROR_MISTAKE, "%s", error->message);
    if (!require_reason(spec, &error))
        return;
    g_free(spec_caution(spec));
    require(spec_trials_max(spec) >= 1 && spec_job_time_limit_s(spec) >= 0, "the budget");

    /* What `resume` does. */
    g_autofree char *text = spec_to_yaml(spec);
    g_autoptr(Spec) stored = specs_load(text);
    g_autofree char *text_again = spec_to_yaml(stored);
    require_same(text, text_again);
    double unit = (double)g_str_hash(text) / G_MAXUINT32;
    g_autofree char *before = sum_up(spec, unit), *after = sum_up(stored, unit);
    require_same(before, after);
}

#define BASE "command: train\nminimize: loss\nseed: 1\nbudget: {trials: 9}\n"

static void try_parameter(const char *input, size_t size)
{
    g_autofree char *text = g_strconcat(BASE "parameters:\n  x: ", input, NULL);
    specs_try(&(SpecSource){.text = text});
}

/* Each line is a flag's name, a space and its value. */
static void try_flags(const char *input, size_t size)
{
    g_auto(GStrv) lines = g_strsplit(input, "\n", 0);
    guint count = g_strv_length(lines);
    g_autofree SpecSetting *settings = g_new(SpecSetting, count);
    for (guint i = 0; i < count; i++) {
        char *space = strchr(lines[i], ' ');
        settings[i] = (SpecSetting){lines[i], space ? space + 1 : ""};
        if (space)
            *space = '\0';
    }
    specs_try(&(SpecSource){.text = BASE, .settings = settings, .n_settings = count});
}

void fuzz_ranges(const char *input, size_t size)
{
    static const Parser parsers[] = {{"flags", try_flags}, {0}};
    if (!fuzz_dispatch(parsers, input, size))
        try_parameter(input, size);
}

/* The lines are, in turn, a `let`, a constraint, a `when`, and needs of CPUs, memory and GPUs. */
void fuzz_expressions(const char *input, size_t size)
{
    const char *rules[] = {"1", "True", "True", "1", "1G", "0"};
    g_autofree char *copy = g_strdup(input);
    char *rest = copy;
    g_autoptr(GPtrArray) quoted = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        const char *line = strsep(&rest, "\n");
        GString *rule = g_string_new(line && *line ? line : rules[i]);
        g_string_replace(rule, "'", "''", 0);
        g_ptr_array_add(quoted, g_string_free(rule, FALSE));
        rules[i] = quoted->pdata[i];
    }
    g_autofree char *text = g_strdup_printf(
        BASE "let: {v: '%s'}\nconstraints: '%s'\n"
             "parameters:\n  n: 0..8\n  lr: log:1e-5..1\n  opt: [adam, sgd, null]\n  amp: on/off\n"
             "  w: {choices: [-2.5, 0, 1e300], when: '%s'}\n"
             "resources: {cpus: '%s', memory: '%s', gpus: '%s'}\n",
        rules[0], rules[1], rules[2], rules[3], rules[4], rules[5]);
    specs_try(&(SpecSource){.text = text});
}
