/* A copy is the base's text with some spans replaced, so comments, tags and the meaning that any
 * one reader gives to the rest all survive. */
#include "spec/conventions/config.h"

#include "base/file.h"
#include "base/text.h"
#include "spec/conventions/outline.h"
#include "spec/params.h"
#include "spec/render.h"
#include "spec/value.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

/* On Kubernetes a copy travels in one argument, which Linux limits to 128 kB. */
enum { BASE_BYTES_MAX = 60 << 10 };

/* A value to replace, or a key to add with the parameters that go under it. */
typedef struct {
    guint param;
    const Outline *at; /* the value, or the map */
    const char *added; /* what the base lacks of the parameter's name; NULL to replace `at` */
    const char *start, *end;
} Edit;

struct Config {
    char *path, *text;
    Outline *root;
    GArray *edits; /* in the order of the text */
};

void config_free(Config *config)
{
    if (!config)
        return;
    g_free(config->path);
    g_free(config->text);
    outline_free(config->root);
    g_array_unref(config->edits);
    g_free(config);
}

const char *config_path(const Config *config)
{
    return config->path;
}

const char *config_name(const Config *config)
{
    const char *slash = strrchr(config->path, '/');
    return slash ? slash + 1 : config->path;
}

bool config_is_json(const Config *config)
{
    return g_ascii_strcasecmp(strrchr(config->path, '.'), ".json") == 0;
}

guint spec_forbidden_modes(const Spec *spec)
{
    struct stat base;
    if (!spec->config || stat(spec->config->path, &base) != 0)
        return 0;
    return (base.st_mode & S_IRGRP ? 0 : S_IRWXG) | (base.st_mode & S_IROTH ? 0 : S_IRWXO);
}

static char *read_base(const Node *file, GError **error)
{
    g_autoptr(GString) bytes = file_read_bounded(file->text, BASE_BYTES_MAX);
    if (!bytes)
        place_error(error, file->place, "cannot read %.200s: %s", file->text, g_strerror(errno));
    else if (bytes->len > BASE_BYTES_MAX)
        place_error(error, file->place, "%.200s is larger than %d kB, the limit for a base file",
                    file->text, BASE_BYTES_MAX >> 10);
    else if (!g_utf8_validate_len(bytes->str, bytes->len, NULL))
        place_error(error, file->place, "%.200s is not UTF-8; save it as that", file->text);
    else
        return g_strdup(bytes->str + (g_str_has_prefix(bytes->str, "\xef\xbb\xbf") ? 3 : 0));
    return NULL;
}

bool config_read(Spec *spec, const Node *node, GError **error)
{
    const Node *file = node->kind == NODE_MAP ? node_get(node, "file") : node;
    const Node *text = node_get(node, "text");
    if (!file || !file->text || (node != file && (node_count(node) != 2 || !text || !text->text)))
        return fail_expected(error, node, "a file, or {file: NAME, text: CONTENT}");
    if (!g_regex_match_simple("\\.(?:ya?ml|json)\\z", file->text, G_REGEX_RAW | G_REGEX_CASELESS,
                              0))
        return fail_expected(error, file, "a file whose name ends with .yaml, .yml or .json");
    Config *config = spec->config = g_new0(Config, 1);
    config->edits = g_array_new(FALSE, FALSE, sizeof(Edit));
    config->path = g_strdup(file->text);
    config->text = text ? g_strdup(text->text) : read_base(file, error);
    if (!config->text)
        return false;
    Node *stored = node_new(NODE_MAP, node->place);
    node_set(stored, "file", node_new_scalar(config->path, true, node->place));
    node_set(stored, "text", node_new_scalar(config->text, true, node->place));
    node_set(spec->document, "config", stored);
    config->root = outline_read(config->path, config->text, error);
    return config->root;
}

static void list_names(GPtrArray *names, const Outline *outline, const char *start)
{
    for (guint i = 0; i < outline->items->len; i++) {
        const Outline *item = outline->items->pdata[i];
        if (!item->name)
            continue;
        g_ptr_array_add(names, g_strconcat(start, item->name, NULL));
        g_autofree char *deeper = g_strconcat(start, item->name, ".", NULL);
        list_names(names, item, deeper);
    }
}

static bool fail_lacking(const Config *config, const char *name, const Node *node, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    list_names(names, config->root, "");
    g_ptr_array_add(names, NULL);
    const char *nearest = text_nearest(name, (const char *const *)names->pdata);
    g_autofree char *ending = g_strconcat(".", name, NULL);
    for (char **known = (char **)names->pdata; *known && !nearest; known++)
        nearest = g_str_has_suffix(*known, ending) ? *known : NULL;
    if (nearest)
        return fail_at(error, node, "%s has no '%s'; did you mean '%s'? (To add it, write '+%s'.)",
                       config->path, name, nearest, name);
    return fail_at(error, node,
                   "%s has no '%s'; write '+%s' to add it, or give it a `pass` of its own, such as "
                   "flags",
                   config->path, name, name);
}

static void add_edit(Config *config, Edit edit)
{
    edit.start = g_utf8_offset_to_pointer(config->text,
                                          (glong)(edit.added ? edit.at->inside : edit.at->start));
    edit.end =
        edit.added ? edit.start : g_utf8_offset_to_pointer(config->text, (glong)edit.at->end);
    while (edit.end > edit.start && g_ascii_isspace(edit.end[-1])) /* after a block of text */
        edit.end--;
    guint index = config->edits->len;
    while (index > 0 && g_array_index(config->edits, Edit, index - 1).start > edit.start)
        index--;
    g_array_insert_val(config->edits, index, edit);
}

static bool place_param(Config *config, const Param *param, guint index, const Node *node,
                        GError **error)
{
    const char *name = param->name + strspn(param->name, "+"), *rest = name;
    const Outline *at = config->root;
    for (const Outline *item; (item = outline_find(at, rest)); rest++) {
        at = item;
        rest += strlen(item->name);
        if (!*rest) {
            add_edit(config, (Edit){index, .at = at});
            return true;
        }
    }
    const Outline *merged = outline_find_merged(at, rest);
    int length = (int)(rest - name) - 1;
    if (at->kind == OUTLINE_ALIAS || (merged && strchr(rest, '.')))
        return fail_at(error, node,
                       "in %s, '%s' lies within an alias, which is shared; name it where its "
                       "anchor is, or write that part out",
                       config->path, name);
    if (!merged && name == param->name)
        return param->placed || fail_lacking(config, name, node, error);
    if (at->kind != OUTLINE_MAP)
        return fail_at(error, node, "in %s, '%.*s' is not a map, so '%s' cannot be added to it",
                       config->path, length, name, rest);
    add_edit(config, (Edit){index, at, .added = rest});
    return true;
}

bool config_place_params(Spec *spec, GError **error)
{
    Config *config = spec->config;
    const Node *nodes = node_get(spec->document, "parameters");
    double point[PARAMS_MAX];
    for (guint i = 0; i < spec->space.n_params; i++) {
        const Param *param = &spec->space.params[i];
        point[i] = param_from_unit(param, 0);
        if (param->pass == PASS_CONFIG &&
            !place_param(config, param, i, node_at(nodes, i)->key, error))
            return false;
    }
    g_autofree char *copy = config_render(spec, point);
    g_autoptr(GError) cause = NULL;
    g_autoptr(Outline) again = outline_read("the copy", copy, &cause);
    return again || fail_at(error, node_get(spec->document, "config"),
                            "the parameters would break %s (%s); write out the parts that they "
                            "replace in plainer YAML",
                            config->path, cause->message);
}

static void put_replacement(GString *out, const Edit *edit, const Param *param, double value)
{
    /* Nothing need stand between a colon and an empty value, nor before a list's first dash. */
    if (edit->start == edit->end || (edit->at->kind == OUTLINE_LIST && !edit->at->is_flow))
        g_string_append_c(out, ' ');
    if (edit->at->anchor)
        g_string_append_printf(out, "&%s ", edit->at->anchor);
    render_portable_value(out, param, value);
}

/* Adds the key that `first` starts with, and all that goes under it, which `left` then lacks. */
static void put_addition(GString *out, const Spec *spec, const Edit *first, double *left)
{
    const GArray *edits = spec->config->edits;
    g_autofree Param *params = g_new(Param, edits->len);
    Space under = {.params = params};
    double values[PARAMS_MAX];
    for (const Edit *edit = first; edit < (Edit *)edits->data + edits->len; edit++) {
        if (edit->at != first->at || !edit->added ||
            strncmp(edit->added, first->added, strcspn(first->added, ".") + 1) != 0)
            continue;
        params[under.n_params] = spec->space.params[edit->param];
        params[under.n_params].name = (char *)edit->added;
        values[under.n_params++] = left[edit->param];
        left[edit->param] = NAN;
    }
    g_autofree char *object = render_nested_json(&under, values);
    const Outline *map = first->at;
    bool has_others = map->items->len > 0;
    if (!has_others && out->str[out->len - 1] != '{')
        g_string_append(out, ", ");
    g_string_append_len(out, object + 1, (gssize)strlen(object) - 2);
    if (!map->is_flow)
        g_string_append_printf(out, "\n%*s", (int)map->column, "");
    else if (has_others)
        g_string_append(out, ", ");
}

char *config_render(const Spec *spec, const double *point)
{
    const Config *config = spec->config;
    g_autofree double *left = g_memdup2(point, spec->space.n_params * sizeof *point);
    GString *out = g_string_new(NULL);
    const char *rest = config->text;
    for (guint i = 0; i < config->edits->len; i++) {
        const Edit *edit = &g_array_index(config->edits, Edit, i);
        if (isnan(left[edit->param]))
            continue;
        g_string_append_len(out, rest, edit->start - rest);
        rest = edit->end;
        if (edit->added)
            put_addition(out, spec, edit, left);
        else
            put_replacement(out, edit, &spec->space.params[edit->param], point[edit->param]);
    }
    return g_string_free(g_string_append(out, rest), FALSE);
}
