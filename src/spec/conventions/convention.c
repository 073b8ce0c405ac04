#include "spec/conventions/convention.h"

#include "base/text.h"
#include "spec/command.h"
#include "spec/conventions/arguments.h"
#include "spec/conventions/config.h"
#include "spec/conventions/hooks.h"
#include "spec/conventions/recognise.h"
#include "spec/conventions/script_mode.h"
#include "spec/params.h"
#include "spec/placeholder.h"

#include <math.h>
#include <string.h>

#define HYDRA_FOLDER "hydra.run.dir"

bool convention_read(Spec *spec, const Node *node, GError **error)
{
    return params_read_pass(node, &spec->pass, error);
}

static bool is_hydra(PassStyle pass)
{
    return pass == PASS_HYDRA || pass == PASS_HYDRA_ADD || pass == PASS_HYDRA_FORCE;
}

static bool has_file(const Spec *spec)
{
    return spec->config || placeholder_is_used(spec, BUILTIN_CONFIG);
}

static bool command_mentions(const Spec *spec, const char *text)
{
    for (char **word = spec->command; *word; word++)
        if (strstr(*word, text))
            return true;
    return false;
}

/* In the document too, so that it is stored. */
static void append_json_file_argument(Spec *spec)
{
    guint count = g_strv_length(spec->command);
    spec->command = g_renew(char *, spec->command, count + 3);
    spec->command[count] = g_strdup("--st_config_json_filename");
    spec->command[count + 1] = g_strdup("{config}");
    spec->command[count + 2] = NULL;
    Node *list = node_new(NODE_LIST, node_get(spec->document, "command")->place);
    for (char **word = spec->command; *word; word++)
        g_ptr_array_add(list->items, node_new_scalar(*word, true, list->place));
    node_set(spec->document, "command", list);
}

/* Whether SageMaker's style would give the script an argument that `flags` would not. */
static bool differs_from_flags(const Param *param)
{
    bool differs = param->kind == PARAM_SWITCH || g_utf8_strlen(param->name, -1) == 1;
    for (guint i = 0; i < param->n_choices; i++)
        differs |= param->choices[i].type == CHOICE_NULL;
    return differs && !param->placed;
}

/* Hydra takes no more overrides once an option has followed some. */
static bool has_option_after_override(const Spec *spec)
{
    bool is_past_script = false, has_override = false;
    for (char **word = spec->command; *word; word++) {
        if (has_override && **word == '-')
            return true;
        has_override |= is_past_script && **word != '-' && strchr(*word, '=');
        is_past_script |= g_str_equal(*word, spec->script);
    }
    return false;
}

/* Whether the command may well work as it stands, and would not in the style that was found. */
static bool would_break(const Spec *spec, Recognised found)
{
    bool differs = false, appends = false;
    for (guint i = 0; i < spec->space.n_params; i++) {
        differs |= differs_from_flags(&spec->space.params[i]);
        appends |= !spec->space.params[i].placed;
    }
    if (found.pass == PASS_HYDRA)
        return !appends && has_option_after_override(spec);
    return found.pass == PASS_SAGEMAKER && differs && !found.needs_variables &&
           !node_get(spec->document, "channels");
}

/* Only where the user has not chosen. The choice is stored, so a later edit of the script does not
 * change how a resumed run calls it. */
static void choose_from_script(Spec *spec, Recognised found)
{
    bool takes_whole = has_file(spec) || placeholder_is_used(spec, BUILTIN_PARAMS_JSON);
    if (node_get(spec->document, "pass") || node_get(spec->document, "wandb") || spec->reuses ||
        found.pass == PASS_FLAGS || (takes_whole && found.pass != PASS_SYNE_TUNE) ||
        would_break(spec, found) ||
        (found.pass == PASS_SAGEMAKER && !script_mode_fits_backend(spec, NULL)))
        return;
    spec->pass = found.pass;
    const char *name = params_pass_names[found.pass];
    node_set(spec->document, "pass", node_new_scalar(name, false, spec->document->place));
    spec->pass_reason =
        g_strdup_printf("%s %s, so it gets `--pass %s`", spec->script, found.sign, name);
}

/* A command that names the base itself means the trial's copy. */
static void point_at_copy(Spec *spec)
{
    g_autofree char *base = g_canonicalize_filename(config_path(spec->config), "/.../");
    for (char **word = spec->command + 1; *word; word++) {
        const char *value = strchr(*word, '=') ? strchr(*word, '=') + 1 : *word;
        g_autofree char *named = g_canonicalize_filename(value, "/.../");
        if (g_str_equal(named, base))
            text_take(word, g_strdup_printf("%.*s{config}", (int)(value - *word), *word));
    }
}

static bool settle_file(Spec *spec, Recognised found, GError **error)
{
    const Node *node = node_get(spec->document, "config");
    bool is_syne_tune = spec->pass == PASS_SYNE_TUNE;
    bool wants_file = spec->config || (is_syne_tune && found.takes_json_file);
    for (guint i = 0; wants_file && i < spec->space.n_params; i++)
        if (g_str_equal(spec->space.params[i].name, "config"))
            return fail_at(error, node_get(spec->document, "parameters"),
                           "{config} stands for the trial's configuration file, so no parameter "
                           "can have that name; rename it, or put its argument in the command");
    if (spec->config && !placeholder_is_used(spec, BUILTIN_CONFIG))
        point_at_copy(spec);
    if (spec->config && is_syne_tune && !config_is_json(spec->config))
        return fail_at(error, node, "a Syne Tune script reads JSON; give a .json file");
    if (!wants_file || placeholder_is_used(spec, BUILTIN_CONFIG))
        return true;
    if (!is_syne_tune)
        return fail_at(error, node,
                       "the command does not name %.200s; put {config} where the script takes its "
                       "path, as in 'python train.py --config {config}'",
                       config_path(spec->config));
    append_json_file_argument(spec);
    return true;
}

static bool check_nestable(const Space *space, const Param *param, const Node *node, GError **error)
{
    const char *name = param->name + strspn(param->name, "+");
    size_t length = strlen(name);
    for (const Param *other = space->params; other < space->params + space->n_params; other++) {
        const char *inner = other->name + strspn(other->name, "+");
        if (other != param && g_str_has_prefix(inner, name) && strchr(".", inner[length]))
            return fail_at(error, node, "'%s' and '%s' would both set '%s'; keep one of them",
                           param->name, other->name, name);
    }
    return true;
}

static bool settle_styles(Spec *spec, GError **error)
{
    bool nests = has_file(spec) || placeholder_is_used(spec, BUILTIN_PARAMS_JSON);
    if (!node_get(spec->document, "pass") && nests &&
        (spec->config || !placeholder_is_used(spec, BUILTIN_ARGS)))
        spec->pass = PASS_CONFIG;
    PassStyle usual = spec->pass == PASS_SYNE_TUNE && has_file(spec) ? PASS_CONFIG : spec->pass;
    for (guint i = 0; i < spec->space.n_params; i++) {
        Param *param = &spec->space.params[i];
        const Node *node = node_at(node_get(spec->document, "parameters"), i);
        if (!node_get(node, "pass"))
            param->pass = usual;
        if (param->pass == PASS_CONFIG && !nests)
            return fail_at(error, node,
                           "'%s' is to go in a configuration file, but the command names none; "
                           "put {config} where its path goes",
                           param->name);
        if (nests && (spec->config || !spec->space.groups) &&
            !check_nestable(&spec->space, param, node, error))
            return false;
    }
    return true;
}

bool convention_settle(Spec *spec, bool is_stored, GError **error)
{
    const Node *root = spec->document;
    spec->script = command_script(node_get(root, "command"));
    Recognised found = recognise_script(is_stored ? NULL : spec->script);
    choose_from_script(spec, found);
    if (spec->reuses &&
        (spec->config || spec->pass == PASS_SYNE_TUNE || spec->pass == PASS_SAGEMAKER))
        return fail_at(error, node_get(root, spec->config ? "config" : "pass"),
                       "this is for a script that runs one trial, and with reuse a process runs "
                       "many; leave out one of the two");
    return settle_file(spec, found, error) && settle_styles(spec, error) &&
           (!spec->config || config_place_params(spec, error)) &&
           script_mode_settle(spec, is_stored, error);
}

char *convention_caution(const Spec *spec)
{
    if (spec->pass != PASS_SYNE_TUNE || spec->has_checkpoints ||
        node_get(spec->document, "checkpoints") || spec->stopping.kind != STOPPING_ASHA ||
        !recognise_script(spec->script).takes_checkpoint_dir)
        return NULL;
    g_autofree char *script = text_printable(spec->script);
    return g_strdup_printf("%s takes a checkpoint folder; with --checkpoints, asha would pause its "
                           "trials and not end them",
                           script);
}

static bool sets_hydra_folder(const Spec *spec)
{
    for (guint i = 0; i < spec->space.n_params; i++)
        if (g_str_has_suffix(spec->space.params[i].name, HYDRA_FOLDER))
            return true;
    return command_mentions(spec, HYDRA_FOLDER "=");
}

static void add_folder(GStrvBuilder *words, const char *name, PassStyle pass, const char *parent,
                       const char *child)
{
    g_autofree char *path = g_build_filename(parent, child, NULL);
    Choice choice = {path, .type = CHOICE_TEXT};
    Param param = {(char *)name, PARAM_CONSTANT, pass, .choices = &choice, .n_choices = 1};
    arguments_add(words, &param, 0);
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
                              const TrialPlace *place)
{
    for (guint i = 0; i < spec->space.n_params; i++)
        if (arguments_include(&spec->space.params[i]) && !isnan(point[i]))
            add_argument(words, &spec->space, point, i);
    /* Hydra's own is named by the second, so trials that start together would share it. */
    if (is_hydra(spec->pass) && !sets_hydra_folder(spec))
        add_folder(words, HYDRA_FOLDER, PASS_HYDRA, place->trial_dir, "hydra");
    /* Syne Tune does not make the folder, and scripts take its being there for a checkpoint. */
    if (spec->pass == PASS_SYNE_TUNE && !command_mentions(spec, "--st_checkpoint_dir"))
        add_folder(words, "st_checkpoint_dir", PASS_WORDS, place->checkpoint_dir, "syne-tune");
}

const char *convention_config_name(const Spec *spec)
{
    return spec->config ? config_name(spec->config) : "config.json";
}

static char *config_text(const Spec *spec, const double *point)
{
    if (spec->config)
        return config_render(spec, point);
    return (spec->pass == PASS_SYNE_TUNE ? render_params_json : render_nested_json)(&spec->space,
                                                                                    point);
}

char **render_files(const Spec *spec, const double *point, const TrialPlace *place)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    if (placeholder_is_used(spec, BUILTIN_CONFIG)) {
        g_ptr_array_add(files, g_strdup(convention_config_name(spec)));
        g_ptr_array_add(files, config_text(spec, point));
    }
    hooks_add_files(files, spec, point);
    if (spec->pass == PASS_SAGEMAKER)
        script_mode_add_files(files, spec, point, place);
    if (files->len == 0)
        return NULL;
    g_ptr_array_add(files, NULL);
    return (char **)g_ptr_array_steal(files, NULL);
}

void render_variables(GPtrArray *variables, const Spec *spec, const double *point,
                      const TrialPlace *place)
{
    if (spec->pass == PASS_SAGEMAKER)
        script_mode_add_variables(variables, spec, point, place);
    hooks_add_variables(variables, spec, place);
}
