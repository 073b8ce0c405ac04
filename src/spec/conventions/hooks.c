#include "spec/conventions/hooks.h"

#include "base/json.h"
#include "spec/placeholder.h"
#include "spec/value.h"

#include <math.h>
#include <string.h>

#define PATH_SETTING "PYTHONPATH="

extern const char sitecustomize_py[], besom_wandb_py[], besom_tensorboard_py[];

static const char *const wandb_keys[] = {"project", "entity", NULL};
static const char *const wandb_variables[] = {"WANDB_PROJECT", "WANDB_ENTITY"};

static bool has_hooks(const Spec *spec)
{
    return spec->uses_wandb || spec->tensorboard;
}

bool hooks_read_wandb(Spec *spec, const Node *node, GError **error)
{
    if (node->kind != NODE_MAP)
        return value_bool(node, &spec->uses_wandb, error);
    spec->uses_wandb = true;
    for (guint i = 0; i < node_count(node); i++) {
        if (!g_strv_contains(wandb_keys, node_at(node, i)->key->text))
            return fail_unknown_key(error, node_at(node, i)->key, wandb_keys);
        if (!value_name(node_at(node, i), error))
            return false;
    }
    return true;
}

bool hooks_read_tensorboard(Spec *spec, const Node *node, GError **error)
{
    if (!node->text || !*node->text)
        return fail_expected(error, node, "a folder, such as runs or, in quotes, '{trial_dir}'");
    for (Placeholder found = {0}; placeholder_next(&spec->space, node->text, &found);)
        if (found.builtin > BUILTIN_CHECKPOINT_DIR)
            return fail_at(error, node,
                           "the folder's name may hold only {trial_dir}, {checkpoint_dir} and "
                           "{trial}; name the folder above, since those below it are searched");
    spec->tensorboard = g_strdup(node->text);
    return true;
}

/* `runs/{trial}` is also that of another experiment's trial. */
bool hooks_share_events_folder(const Spec *spec)
{
    Placeholder found = {0};
    return !placeholder_next(&spec->space, spec->tensorboard, &found) ||
           found.start != spec->tensorboard || found.builtin == BUILTIN_TRIAL ||
           strstr(spec->tensorboard, "..");
}

bool hooks_check(const Spec *spec, GError **error)
{
    if (!has_hooks(spec))
        return true;
    const char *key = spec->tensorboard ? "tensorboard" : "wandb";
    const Node *node = node_get(spec->document, key);
    if (spec->reuses)
        return fail_at(
            error, node,
            "%s needs a new Python for each trial, which reuse does not start; leave out "
            "one of the two",
            key);
    if (spec->tensorboard && spec_is_remote(spec))
        return fail_at(error, node,
                       "event files are read only on this machine, and not on %s; have the script "
                       "print its metrics",
                       backend_kind_name(spec->backend.kind));
    if (spec->tensorboard && spec->backend.image && hooks_share_events_folder(spec))
        return fail_at(error, node,
                       "the event files of containers cannot be told apart in one folder; have "
                       "the script write under {trial_dir}, and name that");
    return true;
}

/* To wandb a dot is part of a name. */
static Space space_for_wandb(const Spec *spec)
{
    static char *no_groups[] = {NULL};
    Space space = spec->space;
    space.groups = space.groups ? space.groups : no_groups;
    return space;
}

char *hooks_wandb_parameters(const Spec *spec, const double *point)
{
    Space space = space_for_wandb(spec);
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GString *out = g_string_new("{\"wandb_version\": 1");
    for (guint i = 0; i < space.n_params; i++) {
        const char *name = space.params[i].name;
        size_t end = space_key_end(&space, name, 0);
        g_autofree char *key = g_strndup(name, end);
        if (isnan(point[i]) || !g_hash_table_add(written, g_strdup(key)))
            continue;
        g_autofree char *group = name[end] ? render_group_json(&space, point, i) : NULL;
        json_put_key(out, key);
        g_string_append_printf(out, "{\"value\": %s", group ? group : "");
        if (!group)
            render_portable_value(out, &space.params[i], point[i]);
        g_string_append_c(out, '}');
    }
    return g_string_free(g_string_append_c(out, '}'), FALSE);
}

static void add_file(GPtrArray *files, const char *name, const char *content)
{
    g_ptr_array_add(files, g_strconcat(HOOKS_FOLDER "/", name, NULL));
    g_ptr_array_add(files, g_strdup(content));
}

void hooks_add_files(GPtrArray *files, const Spec *spec, const double *point)
{
    if (!has_hooks(spec))
        return;
    add_file(files, "", "");
    add_file(files, "sitecustomize.py", sitecustomize_py);
    if (spec->tensorboard)
        add_file(files, "besom_tensorboard.py", besom_tensorboard_py);
    if (spec->uses_wandb) {
        Space space = space_for_wandb(spec);
        g_autofree char *config = render_nested_json(&space, point);
        add_file(files, "besom_wandb.py", besom_wandb_py);
        add_file(files, "wandb.json", config);
    }
}

static char *path_setting(const TrialPlace *place, const char *rest)
{
    return g_strconcat(PATH_SETTING, place->trial_dir, "/" HOOKS_FOLDER, rest && *rest ? ":" : NULL,
                       rest, NULL);
}

void hooks_add_variables(GPtrArray *variables, const Spec *spec, const TrialPlace *place)
{
    if (has_hooks(spec) && spec_inherits_environment(spec))
        g_ptr_array_add(variables, path_setting(place, g_getenv("PYTHONPATH")));
    if (!spec->uses_wandb)
        return;
    /* Also for a Python that the hooks do not reach. */
    const char *const *named = (const char *const *)spec->backend.env;
    const char *mode = g_getenv("WANDB_MODE");
    if (!named || !g_strv_contains(named, "WANDB_MODE"))
        g_ptr_array_add(variables,
                        g_strconcat("WANDB_MODE=", mode && *mode ? mode : "disabled", NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(wandb_variables); i++) {
        const Node *name = node_get(node_get(spec->document, "wandb"), wandb_keys[i]);
        if (name)
            g_ptr_array_add(variables, g_strconcat(wandb_variables[i], "=", name->text, NULL));
    }
}

char **hooks_adapt_command(char **words, const Spec *spec, const TrialPlace *place)
{
    if (!has_hooks(spec))
        return words;
    g_auto(GStrv) given = words;
    g_autoptr(GStrvBuilder) adapted = g_strv_builder_new();
    g_autofree char *folder = g_build_filename(place->trial_dir, HOOKS_FOLDER, NULL);
    /* Only a shell over there knows the path that the image or the node has. */
    if (!spec_inherits_environment(spec))
        g_strv_builder_add_many(adapted, "sh", "-c",
                                "export PYTHONPATH=\"$0${PYTHONPATH:+:$PYTHONPATH}\"; exec \"$@\"",
                                folder, NULL);
    for (char **word = given; *word; word++) {
        bool sets_path = g_str_has_suffix(given[0], "env") && g_str_has_prefix(*word, PATH_SETTING);
        g_autofree char *setting =
            sets_path ? path_setting(place, *word + strlen(PATH_SETTING)) : NULL;
        g_strv_builder_add(adapted, sets_path ? setting : *word);
    }
    return g_strv_builder_end(adapted);
}
