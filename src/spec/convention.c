#include "spec/convention.h"

#include "spec/arguments.h"
#include "spec/hooks.h"
#include "spec/params.h"
#include "spec/placeholder.h"

#include <math.h>
#include <string.h>

bool convention_read(Spec *spec, const Node *node, GError **error)
{
    return params_read_pass(node, &spec->pass, error);
}

static bool check_nestable(const Spec *spec, guint index, const Node *node, GError **error)
{
    const Space *space = &spec->space;
    g_autofree char *start = g_strconcat(space->params[index].name, ".", NULL);
    for (guint i = 0; i < space->n_params; i++)
        if (g_str_has_prefix(space->params[i].name, start))
            return fail_at(error, node, "'%s' cannot both be a value and hold '%s'; rename one",
                           space->params[index].name, space->params[i].name);
    return true;
}

bool convention_settle(Spec *spec, GError **error)
{
    bool nests =
        placeholder_is_used(spec, BUILTIN_CONFIG) || placeholder_is_used(spec, BUILTIN_PARAMS_JSON);
    if (!node_get(spec->document, "pass") && nests && !placeholder_is_used(spec, BUILTIN_ARGS))
        spec->pass = PASS_CONFIG;
    for (guint i = 0; i < spec->space.n_params; i++) {
        Param *param = &spec->space.params[i];
        const Node *node = node_at(node_get(spec->document, "parameters"), i);
        if (!node_get(node, "pass"))
            param->pass = spec->pass;
        if (param->pass == PASS_CONFIG && !nests)
            return fail_at(error, node,
                           "'%s' is to go in a configuration file, but the command names none; "
                           "put {config} where its path goes",
                           param->name);
        if (nests && !spec->space.groups && !check_nestable(spec, i, node, error))
            return false;
    }
    return true;
}

/* A group is one argument, where its first member would be. */
static void add_argument(GStrvBuilder *words, const Space *space, const double *point, guint index)
{
    const Param *param = &space->params[index];
    size_t end = space->groups ? space_key_end(space, param->name, 0) : strlen(param->name);
    if (!param->name[end]) {
        arguments_add(words, param, point[index]);
        return;
    }
    for (guint i = 0; i < index; i++)
        if (arguments_include(&space->params[i]) && !isnan(point[i]) &&
            strncmp(space->params[i].name, param->name, end + 1) == 0)
            return;
    g_autofree char *name = g_strndup(param->name, end);
    g_autofree char *json = render_group_json(space, point, index);
    Choice map = {.text = json, .is_json = true};
    arguments_add(
        words, &(Param){.name = name, .kind = PARAM_CONSTANT, .pass = param->pass, .choices = &map},
        0);
}

void convention_add_arguments(GStrvBuilder *words, const Spec *spec, const double *point,
                              const TrialPlace *place G_GNUC_UNUSED)
{
    for (guint i = 0; i < spec->space.n_params; i++)
        if (arguments_include(&spec->space.params[i]) && !isnan(point[i]))
            add_argument(words, &spec->space, point, i);
}

const char *convention_config_name(const Spec *spec G_GNUC_UNUSED)
{
    return "config.json";
}

char **render_files(const Spec *spec, const double *point, const TrialPlace *place G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    if (placeholder_is_used(spec, BUILTIN_CONFIG)) {
        g_ptr_array_add(files, g_strdup(convention_config_name(spec)));
        g_ptr_array_add(files, render_nested_json(&spec->space, point));
    }
    hooks_add_files(files, spec, point);
    if (files->len == 0)
        return NULL;
    g_ptr_array_add(files, NULL);
    return (char **)g_ptr_array_steal(files, NULL);
}

void render_variables(GPtrArray *variables, const Spec *spec, const double *point G_GNUC_UNUSED,
                      const TrialPlace *place)
{
    hooks_add_variables(variables, spec, place);
}
