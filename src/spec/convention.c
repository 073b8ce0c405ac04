#include "spec/convention.h"

#include "spec/arguments.h"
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
        if (nests && !check_nestable(spec, i, node, error))
            return false;
    }
    return true;
}

void convention_add_arguments(GStrvBuilder *words, const Spec *spec, const double *point,
                              const TrialPlace *place G_GNUC_UNUSED)
{
    for (guint i = 0; i < spec->space.n_params; i++)
        if (arguments_include(&spec->space.params[i]) && !isnan(point[i]))
            arguments_add(words, &spec->space.params[i], point[i]);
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
    if (files->len == 0)
        return NULL;
    g_ptr_array_add(files, NULL);
    return (char **)g_ptr_array_steal(files, NULL);
}

void render_variables(GPtrArray *variables G_GNUC_UNUSED, const Spec *spec G_GNUC_UNUSED,
                      const double *point G_GNUC_UNUSED, const TrialPlace *place G_GNUC_UNUSED)
{
}
