/* An experiment before it is checked: a tree of text in which every value knows where it came
 * from. Private to spec/. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *source; /* a file's name or a flag; never freed */
    guint line, column; /* from 1; 0 when there is none */
} Place;

typedef enum { NODE_SCALAR, NODE_LIST, NODE_MAP } NodeKind;

typedef struct Node Node;
struct Node {
    NodeKind kind;
    Place place;
    Node *key;        /* of a map's item: the scalar that names it */
    char *text;       /* of a scalar: UTF-8 */
    bool quoted;      /* so it is text, even if it looks like a number, true or null */
    GPtrArray *items; /* of a list or a map, in the order written */
};

Node *node_new(NodeKind kind, Place place);
Node *node_new_scalar(const char *text, bool quoted, Place place);
void node_free(Node *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Node, node_free)

/* 0 for a scalar. */
guint node_count(const Node *node);
Node *node_at(const Node *node, guint index);
/* NULL unless `map` is a map with that key. `map` may be NULL. */
Node *node_get(const Node *map, const char *key);
/* Takes `value`, and returns it. An item that has the key already is replaced where it stands. */
Node *node_set(Node *map, const char *key, Node *value);
/* Removes the item, and returns it; or NULL. */
Node *node_take(Node *map, const char *key);
void node_remove(Node *map, const char *key);
/* In place, makes the node the one item of a map, or of a list when `key` is NULL. */
void node_wrap(Node *node, const char *key);
/* Whether nothing at all was written, as in `trials:`. */
bool node_is_blank(const Node *node);

/* An ERROR_MISTAKE that starts with the place, and is safe to print whatever text it quotes. */
void place_error(GError **error, Place place, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define fail_at(error, node, ...) (place_error(error, (node)->place, __VA_ARGS__), false)

/* What `text` holds that a word processor puts in for a space, a quote or a dash; or NULL. */
const char *lookalike_in(const char *text);
