#include "spec/overlay.h"

#include "base/text.h"
#include "spec/value.h"

#include <string.h>

static const char *const directions[] = {"minimize", "maximize"};

/* Quoted where a file would need quotes to say the same. */
static Node *new_word(const char *text, Place place)
{
    return node_new_scalar(text, !*text || lookalike_in(text), place);
}

static bool is_from_flag(const Node *node)
{
    return node && node->place.line == 0;
}

/* The map under `name`, made if need be. NULL when the file has something else there: that is left
 * for the key's reader to refuse. */
static Node *open_map(Node *root, const char *name, Place place)
{
    Node *map = node_get(root, name);
    if (!map || node_is_blank(map))
        map = node_set(root, name, node_new(NODE_MAP, place));
    return map->kind == NODE_MAP ? map : NULL;
}

static bool split_pair(const Key *key, const Node *pair, char **name, const char **value,
                       GError **error)
{
    const char *equals = strchr(pair->text, '=');
    if (!equals || equals == pair->text || !equals[1])
        return fail_expected(error, pair, key->flag.value);
    *name = g_strstrip(g_strndup(pair->text, equals - pair->text));
    *value = equals + 1;
    return true;
}

static bool set_once(Node *map, const char *name, const char *text, const Node *flag,
                     GError **error)
{
    if (is_from_flag(node_get(map, name)))
        return fail_at(error, flag, "'%.60s' repeats an earlier flag's name; keep one of them",
                       flag->text);
    node_set(map, name, new_word(text, flag->place));
    return true;
}

bool overlay_param(Node *root, const Key *key, const Node *value, GError **error)
{
    g_autofree char *name = NULL;
    const char *range;
    Node *params = open_map(root, key->name, value->place);
    return split_pair(key, value, &name, &range, error) &&
           (!params || set_once(params, name, range, value, error));
}

bool overlay_default(Node *root, const Key *key, const Node *value, GError **error)
{
    g_autofree char *name = NULL;
    const char *text;
    if (!split_pair(key, value, &name, &text, error))
        return false;
    Node *params = open_map(root, key->name, value->place);
    if (!params)
        return true;
    Node *param = node_get(params, name);
    if (!param) {
        g_autofree const char **names = g_new0(const char *, node_count(params) + 1);
        for (guint i = 0; i < node_count(params); i++)
            names[i] = node_at(params, i)->key->text;
        g_autofree char *nearest = text_did_you_mean(name, names);
        return fail_at(error, value, "there is no parameter '%.60s'%s", name,
                       *nearest ? nearest : "; add it with -p");
    }
    if (param->kind != NODE_MAP)
        node_wrap(param, param->text && strstr(param->text, "..") ? "range" : "choices");
    return set_once(param, "default", text, value, error);
}

/* The name at `index` under a direction's key, or NULL. */
static const char *name_at(const Node *objectives, guint index)
{
    if (objectives && objectives->kind == NODE_LIST)
        return index < node_count(objectives) ? node_at(objectives, index)->text : NULL;
    return objectives && index == 0 ? objectives->text : NULL;
}

/* The file's objectives go, and their patterns with them. Those of flags add up. */
bool overlay_objective(Node *root, const Key *key, const Node *value, GError **error G_GNUC_UNUSED)
{
    for (size_t i = 0; i < G_N_ELEMENTS(directions); i++) {
        const Node *old = node_get(root, directions[i]);
        if (is_from_flag(old))
            continue;
        for (guint j = 0; name_at(old, j); j++)
            if (!g_str_equal(name_at(old, j), value->text))
                node_remove(node_get(root, "patterns"), name_at(old, j));
        node_remove(root, directions[i]);
    }
    Node *list = node_get(root, key->name);
    if (!list)
        list = node_set(root, key->name, node_new(NODE_LIST, value->place));
    g_ptr_array_add(list->items, new_word(value->text, value->place));
    return true;
}

/* `loss=(\S+)` is a whole expression, although it starts like NAME=REGEX: without its first word it
 * would match any line. */
static bool goes_on_with_value(const char *rest)
{
    return (rest[0] == '(' && rest[1] != '?') || rest[0] == ' ' || g_str_has_prefix(rest, "\\s");
}

bool overlay_pattern(Node *root, const Key *key, const Node *value, GError **error)
{
    const char *name = NULL, *regex = value->text;
    guint count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(directions); i++) {
        const char *objective;
        for (guint j = 0; (objective = name_at(node_get(root, directions[i]), j)); j++, count++) {
            g_autofree char *prefix = g_strconcat(objective, "=", NULL);
            bool is_named = g_str_has_prefix(value->text, prefix);
            name = is_named || !name ? objective : name;
            if (is_named && !goes_on_with_value(value->text + strlen(prefix)))
                regex = value->text + strlen(prefix);
        }
    }
    if (count > 1 && !g_str_has_prefix(value->text, name))
        return fail_at(error, value,
                       "there are several objectives; say which this is for, as in %s=REGEX", name);
    Node *patterns = name ? open_map(root, key->name, value->place) : NULL;
    return !patterns || set_once(patterns, name, regex, value, error);
}

static bool check_utf8(const char *text, Place place, GError **error)
{
    if (g_utf8_validate(text, -1, NULL))
        return true;
    place_error(error, place, "'%.60s' is not UTF-8 text; retype it, or rename what it names",
                text);
    return false;
}

static bool lay_setting(Node *root, const Key *key, const char *text, GError **error)
{
    g_autofree char *flag = g_strconcat("--", key->flag.name, NULL);
    Place place = {g_intern_string(flag), 0, 0};
    if (!check_utf8(text, place, error))
        return false;
    g_autoptr(Node) value = new_word(text, place);
    const char *lookalike = lookalike_in(text);
    if (lookalike && key->lay != overlay_pattern)
        return fail_at(error, value,
                       "'%.60s' holds %s; type the plain character, or quote the text in a file",
                       text, lookalike);
    Node *map = key->section ? open_map(root, key->section, place) : root;
    if (map && key->lay)
        return key->lay(map, key, value, error);
    if (map)
        node_set(map, key->name, g_steal_pointer(&value));
    return true;
}

static bool lay_command(Node *root, const char *const *words, GError **error)
{
    Place place = {"command", 0, 0};
    Node *list = node_set(root, "command", node_new(NODE_LIST, place));
    for (; *words; words++) {
        if (!check_utf8(*words, place, error))
            return false;
        g_ptr_array_add(list->items, new_word(*words, place));
    }
    return true;
}

/* In the table's order, so that --default finds its parameter wherever -p stands. */
static bool lay_settings(Node *root, const SpecSource *source, bool early, GError **error)
{
    for (const Key *key = keys; key->name; key++) {
        for (guint i = 0; i < source->n_settings; i++) {
            const SpecSetting *setting = &source->settings[i];
            if (g_strcmp0(setting->flag, key->flag.name) == 0 &&
                g_str_equal(key->name, "use") == early &&
                !lay_setting(root, key, key->flag.value ? setting->value : "true", error))
                return false;
        }
    }
    return true;
}

bool overlay_script(Node *root, const SpecSource *source, GError **error)
{
    return (!source->command || !*source->command || lay_command(root, source->command, error)) &&
           lay_settings(root, source, true, error);
}

bool overlay_flags(Node *root, const SpecSource *source, GError **error)
{
    return lay_settings(root, source, false, error);
}
