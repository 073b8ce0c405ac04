/* Where trials run, and what travels there with them. Private to spec/. Each is a row of `keys`. */
#pragma once

#include "spec/keys.h"

bool backend_read(Spec *spec, const Node *node, GError **error);
bool backend_read_image(Spec *spec, const Node *node, GError **error);
bool backend_read_cluster(Spec *spec, const Node *node, GError **error);
bool backend_read_code(Spec *spec, const Node *node, GError **error);
bool backend_read_exclude(Spec *spec, const Node *node, GError **error);
bool backend_read_env(Spec *spec, const Node *node, GError **error);
bool backend_read_cost(Spec *spec, const Node *node, GError **error);
void backend_clear(BackendSpec *backend);

/* By BackendKind; the last is NULL. */
extern const char *const backend_kind_names[];
/* Those that it takes, besides its type. The caller frees the table. */
Member *backend_options(BackendKind kind);
bool backend_is_option(const char *name);
/* Whether the keys within that option are another system's, and so keep their spelling. */
bool backend_option_is_foreign(const char *name);

/* --backend, --backend-option and --env. */
bool backend_lay_type(Node *root, const Key *key, const Node *value, GError **error);
bool backend_lay_option(Node *root, const Key *key, const Node *value, GError **error);
bool backend_lay_env(Node *root, const Key *key, const Node *value, GError **error);

/* What the back end needs of the other keys, once all are read. */
bool backend_check(const Spec *spec, GError **error);
