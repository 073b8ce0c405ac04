#include "spec/node.h"

#include "base/text.h"

#include <string.h>

static void free_item_cb(void *item)
{
    node_free(item);
}

Node *node_new(NodeKind kind, Place place)
{
    Node *node = g_new0(Node, 1);
    node->kind = kind;
    node->place = place;
    if (kind != NODE_SCALAR)
        node->items = g_ptr_array_new_with_free_func(free_item_cb);
    return node;
}

Node *node_new_scalar(const char *text, bool quoted, Place place)
{
    Node *node = node_new(NODE_SCALAR, place);
    node->text = g_strdup(text);
    node->quoted = quoted;
    return node;
}

void node_free(Node *node)
{
    if (!node)
        return;
    node_free(node->key);
    g_free(node->text);
    if (node->items)
        g_ptr_array_unref(node->items);
    g_free(node);
}

guint node_count(const Node *node)
{
    return node->items ? node->items->len : 0;
}

Node *node_at(const Node *node, guint index)
{
    return node->items->pdata[index];
}

static Node **find_slot(const Node *map, const char *key)
{
    for (guint i = 0; map && map->kind == NODE_MAP && i < node_count(map); i++)
        if (g_str_equal(node_at(map, i)->key->text, key))
            return (Node **)&map->items->pdata[i];
    return NULL;
}

Node *node_get(const Node *map, const char *key)
{
    Node **slot = find_slot(map, key);
    return slot ? *slot : NULL;
}

Node *node_set(Node *map, const char *key, Node *value)
{
    Node *name = node_new_scalar(key, g_str_equal(key, "<<"), value->place);
    Node **slot = find_slot(map, key);
    node_free(value->key);
    value->key = name;
    if (slot) {
        node_free(*slot);
        *slot = value;
    } else {
        g_ptr_array_add(map->items, value);
    }
    return value;
}

Node *node_take(Node *map, const char *key)
{
    Node **slot = find_slot(map, key);
    return slot ? g_ptr_array_steal_index(map->items, slot - (Node **)map->items->pdata) : NULL;
}

void node_remove(Node *map, const char *key)
{
    node_free(node_take(map, key));
}

void node_wrap(Node *node, const char *key)
{
    Node *inner = node_new(key ? NODE_MAP : NODE_LIST, node->place);
    Node outer = *inner;
    *inner = *node;
    outer.key = g_steal_pointer(&inner->key);
    *node = outer;
    if (key)
        node_set(node, key, inner);
    else
        g_ptr_array_add(node->items, inner);
}

bool node_is_blank(const Node *node)
{
    return node->kind == NODE_SCALAR && !node->quoted && !*node->text;
}

void place_error(GError **error, Place place, const char *format, ...)
{
    g_autoptr(GString) message = g_string_new(place.source);
    if (place.line)
        g_string_append_printf(message, ":%u", place.line);
    if (place.column)
        g_string_append_printf(message, ":%u", place.column);
    g_string_append(message, ": ");
    va_list args;
    va_start(args, format);
    g_string_append_vprintf(message, format, args);
    va_end(args);
    g_autofree char *printable = text_printable(message->str);
    error_set(error, ERROR_MISTAKE, "%s", printable);
}

const char *lookalike_in(const char *text)
{
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (letter < 0x80)
            continue;
        if (g_unichar_type(letter) == G_UNICODE_SPACE_SEPARATOR)
            return "a non-breaking or other special space";
        if (letter == u'\u200b' || letter == u'\ufeff')
            return "an invisible character";
        if (letter == u'“' || letter == u'”' || letter == u'„' || letter == u'‘')
            return "a curly quote";
        bool starts_word = at == text || strchr(" ,.:=e", at[-1]);
        if (letter == u'−' || (starts_word && (letter == u'–' || letter == u'—')))
            return "a typographic dash";
    }
    return NULL;
}
