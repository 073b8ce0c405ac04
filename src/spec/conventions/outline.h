/* Where each value of someone else's YAML or JSON file lies in its text, so that one can be
 * replaced and every other byte kept. Unlike document.h it interprets nothing. Private to spec/. */
#pragma once

#include "base/error.h"

typedef enum { OUTLINE_SCALAR, OUTLINE_LIST, OUTLINE_MAP, OUTLINE_ALIAS } OutlineKind;

/* Positions count characters, not bytes. */
typedef struct Outline Outline;
struct Outline {
    OutlineKind kind;
    char *name;            /* its key in a map, or its index in a list; else NULL */
    char *anchor;          /* that it defines; or NULL */
    size_t start, end;     /* with its anchor and tag */
    size_t inside, column; /* of a map: where one more key can go, before the others */
    bool is_flow;          /* a list or a map in brackets */
    GPtrArray *items;
    const Outline *target; /* of an alias */
};

/* `text` is UTF-8 with no byte order mark. An error starts with `source` and the line. */
Outline *outline_read(const char *source, const char *text, GError **error);
void outline_free(Outline *outline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outline, outline_free)

/* The item that a dotted name starts with, or NULL. A key may itself have dots. */
const Outline *outline_find(const Outline *outline, const char *dotted);
/* The same among the keys that a map gets through `<<`. */
const Outline *outline_find_merged(const Outline *map, const char *dotted);
