#include "spec/use.h"

#include "base/text.h"
#include "spec/command.h"
#include "spec/document.h"
#include "spec/keys.h"
#include "spec/rules.h"
#include "spec/value.h"

#include <string.h>
#include <sys/stat.h>

enum { USED_MAX = 8 };

static const char *const usable_keys[] = {"use",         "let",        "resources", "capacity",
                                          "constraints", "parameters", "pass",      "minimize",
                                          "maximize",    "patterns",   "score",     NULL};

static const char *shipped_text(const char *name)
{
    const ShippedFile *file = shipped_files;
    while (file->name && !g_str_equal(file->name, name))
        file++;
    return file->text;
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    if (shipped_text(first) || shipped_text(second))
        return g_str_equal(first, second);
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Needs are replaced whole, with their `why`; the maps that hold them are merged. */
static bool holds_items(const Node *map, guint depth)
{
    static const char *const sections[] = {"let",        "resources", "capacity",
                                           "parameters", "patterns",  NULL};
    if (depth == 0)
        return g_strv_contains(sections, map->key->text);
    return depth == 2 || (depth == 1 && g_str_equal(map->key->text, "workers"));
}

/* Moves into `map` what it lacks. Only `resources` is merged below its own items. */
static void merge_under(Node *map, Node *from, guint depth)
{
    bool goes_deeper = depth != 1 || g_str_equal(map->key->text, "resources");
    while (node_count(from) > 0) {
        g_autoptr(Node) item = g_ptr_array_steal_index(from->items, 0);
        Node *own = node_get(map, item->key->text);
        if (own && node_is_blank(own) && depth == 0)
            g_ptr_array_remove(map->items, g_steal_pointer(&own));
        if (!own)
            g_ptr_array_add(map->items, g_steal_pointer(&item));
        else if (own->kind == NODE_MAP && item->kind == NODE_MAP && goes_deeper &&
                 holds_items(item, depth))
            merge_under(own, item, depth + 1);
    }
}

/* Constraints add up. */
static void merge_constraints(Node *root, Node *used)
{
    Node *own = node_get(root, "constraints"), *more = node_get(used, "constraints");
    if (!own || !more)
        return;
    if (own->kind != NODE_LIST)
        node_wrap(own, NULL);
    if (more->kind != NODE_LIST)
        node_wrap(more, NULL);
    g_ptr_array_extend_and_steal(own->items, g_steal_pointer(&more->items));
}

static bool names_objective(const Node *objectives, const char *name)
{
    for (guint i = 0; objectives && i < node_count(objectives); i++)
        if (names_objective(node_at(objectives, i), name))
            return true;
    return objectives && g_strcmp0(objectives->text, name) == 0;
}

/* An objective of `root` replaces those of `used`, and the patterns that were for them. */
static void drop_objectives(const Node *root, Node *used)
{
    const Node *minimize = node_get(root, "minimize"), *maximize = node_get(root, "maximize");
    if (!minimize && !maximize)
        return;
    node_remove(used, "minimize");
    node_remove(used, "maximize");
    Node *patterns = node_get(used, "patterns");
    for (guint i = patterns && patterns->kind == NODE_MAP ? node_count(patterns) : 0; i-- > 0;) {
        const char *name = node_at(patterns, i)->key->text;
        if (!names_objective(minimize, name) && !names_objective(maximize, name))
            g_ptr_array_remove_index(patterns->items, i);
    }
}

static bool check_usable(const Node *used, GError **error)
{
    if (used->kind != NODE_MAP)
        return fail_expected(error, used, "lines such as 'resources: {cpus: 4}'");
    for (guint i = 0; i < node_count(used); i++) {
        const Node *key = node_at(used, i)->key;
        if (g_strv_contains(usable_keys, key->text))
            continue;
        if (text_nearest(key->text, usable_keys))
            return fail_unknown_key(error, key, usable_keys);
        g_autofree char *all = g_strjoinv(", ", (char **)usable_keys);
        return fail_at(error, key,
                       "a file that is used cannot set '%.60s'; it describes a script, with: %s. "
                       "Move the key to the experiment, or give --use none",
                       key->text, all);
    }
    return true;
}

static bool fail_missing(const Node *use, const char *path, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const ShippedFile *file = shipped_files; file->name; file++)
        g_ptr_array_add(names, (char *)file->name);
    g_ptr_array_add(names, "none");
    g_ptr_array_add(names, NULL);
    if (strchr(use->text, '.') && !text_nearest(use->text, (const char *const *)names->pdata))
        return fail_at(error, use, "there is no file '%.200s' to use; correct the path", path);
    g_autofree char *advice = text_advice(use->text, (const char *const *)names->pdata);
    return fail_at(error, use, "'%.60s' is neither a file nor rules that come with besom%s",
                   use->text, advice);
}

/* Sets `name` to the shipped name or the path that a `use` stands for; NULL for none. */
static bool resolve(const Node *use, char **name, GError **error)
{
    if (!use->text || !*use->text)
        return fail_expected(error, use, "a file, a name such as rllib/ppo, or none");
    if (value_is(use, "none"))
        return true;
    g_autofree char *folder = g_path_get_dirname(use->place.line ? use->place.source : ".");
    bool as_it_is =
        shipped_text(use->text) || g_path_is_absolute(use->text) || g_str_equal(folder, ".");
    *name = as_it_is ? g_strdup(use->text) : g_build_filename(folder, use->text, NULL);
    return shipped_text(*name) || g_file_test(*name, G_FILE_TEST_EXISTS) ||
           fail_missing(use, *name, error);
}

/* train.besom.yaml for train.py or ./train, if it is there and is not the experiment itself. */
static char *find_beside_script(const Node *root)
{
    g_autofree char *script = command_script(node_get(root, "command"));
    if (!script)
        return NULL;
    char *dot = strrchr(script, '.');
    if (dot && !strchr(dot, '/'))
        *dot = '\0';
    g_autofree char *path =
        g_strconcat(script + (g_str_has_prefix(script, "./") ? 2 : 0), ".besom.yaml", NULL);
    bool found = g_file_test(path, G_FILE_TEST_EXISTS) && !is_same_file(path, root->place.source);
    return found ? g_steal_pointer(&path) : NULL;
}

static bool check_not_again(const Spec *spec, const Node *use, const char *name, GError **error)
{
    bool again = is_same_file(name, spec->document->place.source);
    for (char **used = spec->used; *used; used++)
        again |= is_same_file(name, *used);
    if (again)
        return fail_at(error, use, "a cycle: '%.200s' ends up using itself; remove this 'use'",
                       name);
    return g_strv_length(spec->used) < USED_MAX ||
           fail_at(error, use, "more than %d files use each other, which is the limit", USED_MAX);
}

static bool merge_named(Spec *spec, const Node *use, GError **error);

static bool merge_file(Spec *spec, const char *name, GError **error)
{
    spec->used[g_strv_length(spec->used)] = g_strdup(name);
    g_autoptr(Node) used = document_read(name, shipped_text(name), error);
    if (!used || !keys_respell(used, error) || !check_usable(used, error))
        return false;
    Node *root = spec->document;
    g_autoptr(Node) next = node_take(used, "use");
    rules_name_workers(used);
    drop_objectives(root, used);
    merge_constraints(root, used);
    merge_under(root, used, 0);
    node_set(root, "use", node_new_scalar("none", false, root->place));
    return !next || merge_named(spec, next, error);
}

static bool merge_named(Spec *spec, const Node *use, GError **error)
{
    g_autofree char *name = NULL;
    return resolve(use, &name, error) &&
           (!name || (check_not_again(spec, use, name, error) && merge_file(spec, name, error)));
}

bool use_merge(Spec *spec, bool picks_up, GError **error)
{
    spec->used = g_new0(char *, USED_MAX + 1);
    rules_name_workers(spec->document);
    const Node *use = node_get(spec->document, "use");
    if (use)
        return merge_named(spec, use, error);
    g_autofree char *beside = picks_up ? find_beside_script(spec->document) : NULL;
    return !beside || merge_file(spec, beside, error);
}
