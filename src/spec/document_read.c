#include "spec/document.h"

#include "base/file.h"
#include "spec/syntax.h"

#include <errno.h>
#include <string.h>
#include <yaml.h>

enum {
    FILE_BYTES_MAX = 1 << 20,
    LINE_BYTES_MAX = 64 << 10,
    DEPTH_MAX = 16,
    MAP_KEYS_MAX = 512,
    LIST_ITEMS_MAX = 10000,
    COPIED_BYTES_MAX = 1 << 20, /* for anchors and aliases */
    COPIED_NODE_BYTES = 16,     /* what each value counts for, besides its text */
};

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *source;
    const char *bytes; /* with a NUL after the last */
    GHashTable *anchors;
    size_t copied_bytes;
    GError **error;
} Reader;

static Place place_of(const Reader *reader, yaml_mark_t mark)
{
    return (Place){reader->source, mark.line + 1, mark.column + 1};
}

#define fail_here(reader, ...)                                                                     \
    (place_error((reader)->error, place_of(reader, (reader)->event.start_mark), __VA_ARGS__), false)

static bool advance(Reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    syntax_error(&reader->parser, reader->source, reader->bytes, reader->error);
    return false;
}

static bool check_depth(Reader *reader, guint depth)
{
    return depth <= DEPTH_MAX ||
           fail_here(reader, "nested more than %d deep, which is the limit", DEPTH_MAX);
}

static bool copy_node(Reader *reader, const Node *node, guint depth, Node **copy)
{
    reader->copied_bytes += COPIED_NODE_BYTES + (node->text ? strlen(node->text) : 0);
    if (reader->copied_bytes > COPIED_BYTES_MAX)
        return fail_here(reader, "aliases expand to more than %d MB, which is the limit",
                         COPIED_BYTES_MAX >> 20);
    if (!check_depth(reader, depth))
        return false;
    *copy = node->text ? node_new_scalar(node->text, node->quoted, node->place)
                       : node_new(node->kind, node->place);
    for (guint i = 0; i < node_count(node); i++) {
        g_autoptr(Node) item = NULL;
        if (!copy_node(reader, node_at(node, i), depth + 1, &item))
            return false;
        g_ptr_array_add((*copy)->items, g_steal_pointer(&item));
    }
    return !node->key || copy_node(reader, node->key, depth, &(*copy)->key);
}

/* Each read_ function starts on a value's first event and ends on its last. The caller frees
 * `*node` even when one fails. */
static bool read_node(Reader *reader, guint depth, Node **node);

static bool read_scalar(Reader *reader, Node **node)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    bool quoted = reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    if (!g_utf8_validate_len(text, reader->event.data.scalar.length, NULL))
        return fail_here(reader, "text cannot hold a NUL character; remove it");
    const char *lookalike = quoted ? NULL : lookalike_in(text);
    if (lookalike)
        return fail_here(reader,
                         "'%.60s' holds %s; type the plain character, or put the text in straight "
                         "quotes to keep it",
                         text, lookalike);
    *node = node_new_scalar(text, quoted, place_of(reader, reader->event.start_mark));
    return true;
}

static bool read_list(Reader *reader, guint depth, Node **list)
{
    *list = node_new(NODE_LIST, place_of(reader, reader->event.start_mark));
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (node_count(*list) == LIST_ITEMS_MAX)
            return fail_here(reader, "more than %d items in one list, which is the limit",
                             LIST_ITEMS_MAX);
        g_autoptr(Node) item = NULL;
        if (!read_node(reader, depth + 1, &item))
            return false;
        g_ptr_array_add((*list)->items, g_steal_pointer(&item));
    }
    return false;
}

static bool add_item(Node *map, Node *item, GError **error)
{
    g_ptr_array_add(map->items, item);
    return node_count(map) <= MAP_KEYS_MAX ||
           fail_at(error, item->key, "more than %d keys in one map, which is the limit",
                   MAP_KEYS_MAX);
}

/* Moves into `map` the keys that it lacks from `from`, which is a map or a list of them. */
static bool merge_into(Node *map, Node *from, GError **error)
{
    if (from->kind == NODE_SCALAR)
        return fail_at(error, from, "'<<' merges maps; give it an alias of one, such as *common");
    for (guint i = 0; i < node_count(from); i++) {
        Node *item = node_at(from, i);
        if (from->kind == NODE_LIST) {
            if (!merge_into(map, item, error))
                return false;
        } else if (!node_get(map, item->key->text)) {
            if (!add_item(map, g_steal_pointer(&from->items->pdata[i]), error))
                return false;
        }
    }
    return true;
}

static bool resolve_merge_key(Node *map, GError **error)
{
    Node *merge = node_get(map, "<<");
    guint index;
    if (!merge || merge->key->quoted || !g_ptr_array_find(map->items, merge, &index))
        return true;
    g_autoptr(Node) from = g_ptr_array_steal_index(map->items, index);
    return merge_into(map, from, error);
}

/* In {cpus: max(1, x)} and {why: one, or two}, YAML takes what follows the comma for a key. */
static bool check_not_cut(const Node *map, const Node *value, GError **error)
{
    const Node *last = node_count(map) > 0 ? node_at(map, node_count(map) - 1) : NULL;
    if (!last || !last->text || last->quoted || !node_is_blank(value))
        return true;
    int open = 0;
    for (const char *at = last->text; *at; at++)
        open += (*at == '(') - (*at == ')');
    return (open <= 0 && !g_str_equal(last->key->text, "why")) ||
           fail_at(error, last,
                   "inside { } YAML ends a value at a comma, which leaves '%.60s'; put the whole "
                   "value in quotes",
                   last->text);
}

static bool read_map(Reader *reader, guint depth, Node **map)
{
    bool is_flow = reader->event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    *map = node_new(NODE_MAP, place_of(reader, reader->event.start_mark));
    while (advance(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return resolve_merge_key(*map, reader->error);
        g_autoptr(Node) key = NULL;
        g_autoptr(Node) value = NULL;
        if (!read_node(reader, depth + 1, &key))
            return false;
        if (key->kind != NODE_SCALAR)
            return fail_at(reader->error, key, "a key must be a name; quote text that has braces");
        const Node *first = node_get(*map, key->text);
        if (first)
            return fail_at(reader->error, key,
                           "duplicate key '%.60s', first given on line %u; keep one of them",
                           key->text, first->key->place.line);
        if (!advance(reader) || !read_node(reader, depth + 1, &value) ||
            (is_flow && !check_not_cut(*map, value, reader->error)))
            return false;
        value->key = g_steal_pointer(&key);
        if (!add_item(*map, g_steal_pointer(&value), reader->error))
            return false;
    }
    return false;
}

static bool read_alias(Reader *reader, guint depth, Node **node)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const Node *anchored = g_hash_table_lookup(reader->anchors, name);
    if (!anchored)
        return fail_here(reader,
                         "no value before this is anchored as &%.60s; quote text that "
                         "starts with *",
                         name);
    return copy_node(reader, anchored, depth, node);
}

static bool read_node(Reader *reader, guint depth, Node **node)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth, node);
    /* Scalars, lists and maps all begin with these two fields. */
    g_autofree char *anchor = g_strdup((const char *)event->data.scalar.anchor);
    if (event->data.scalar.tag)
        return fail_here(reader, "YAML tags are not read; remove it, or quote the value");
    bool read = check_depth(reader, depth) &&
                (event->type == YAML_SCALAR_EVENT           ? read_scalar(reader, node)
                 : event->type == YAML_SEQUENCE_START_EVENT ? read_list(reader, depth, node)
                                                            : read_map(reader, depth, node));
    if (!read || !anchor)
        return read;
    g_autoptr(Node) copy = NULL;
    if (!copy_node(reader, *node, 0, &copy))
        return false;
    g_hash_table_insert(reader->anchors, g_steal_pointer(&anchor), g_steal_pointer(&copy));
    return true;
}

static bool read_stream(Reader *reader, Node **root)
{
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        g_autoptr(Node) node = NULL;
        if (!advance(reader) || !read_node(reader, 0, &node))
            return false;
        if (node_is_blank(node))
            continue;
        if (*root)
            return fail_at(reader->error, node,
                           "a second YAML document; a file holds only one, so remove the "
                           "'---' before this");
        *root = g_steal_pointer(&node);
    }
    return false;
}

bool document_check_size(const char *source, const char *bytes, size_t size, GError **error)
{
    Place place = {source, 0, 0};
    if (size > FILE_BYTES_MAX) {
        place_error(error, place, "larger than %d MB, which is the limit", FILE_BYTES_MAX >> 20);
        return false;
    }
    place.line = 1;
    for (size_t i = 0, line_start = 0; i < size; i++) {
        if (bytes[i] == '\n') {
            place.line++;
            line_start = i + 1;
        } else if (i - line_start >= LINE_BYTES_MAX) {
            place_error(error, place, "a line is longer than %d kB, which is the limit",
                        LINE_BYTES_MAX >> 10);
            return false;
        }
    }
    return true;
}

Node *document_read(const char *path, const char *text, GError **error)
{
    g_autoptr(GString) bytes = text ? g_string_new(text) : file_read_bounded(path, FILE_BYTES_MAX);
    if (!bytes)
        place_error(error, (Place){path, 0, 0}, "cannot read this file: %s", g_strerror(errno));
    if (!bytes || !document_check_size(path, bytes->str, bytes->len, error))
        return NULL;
    if (strlen(bytes->str) == bytes->len) { /* else it is UTF-16 */
        g_autofree char *yaml = syntax_respell_surrogates(bytes->str, false);
        g_string_assign(bytes, yaml);
    }

    Reader reader = {.source = g_intern_string(path), .bytes = bytes->str, .error = error};
    reader.anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GFreeFunc)node_free);
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const guchar *)reader.bytes, bytes->len);
    g_autoptr(Node) root = NULL;
    bool read = read_stream(&reader, &root);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    g_hash_table_unref(reader.anchors);
    if (!read)
        return NULL;
    return root ? g_steal_pointer(&root) : node_new(NODE_MAP, (Place){reader.source, 0, 0});
}
