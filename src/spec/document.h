/* YAML text to a tree of nodes, and back. Private to spec/. */
#pragma once

#include "spec/node.h"

/* Aliases and merge keys are resolved. A file with nothing in it is an empty map. If `text` is not
 * NULL it stands for the content of `path`. */
Node *document_read(const char *path, const char *text, GError **error);

/* Text that document_read turns into the same tree, apart from places, and from quotes that were
 * added where YAML needs them. The caller frees it. */
char *document_write(const Node *root);
/* Unquoted numbers, booleans and nulls keep their types. The caller frees it. */
char *document_to_json(const Node *root);

/* Checks the limits on the size of a file and on the length of its lines. */
bool document_check_size(const char *source, const char *bytes, size_t size, GError **error);
