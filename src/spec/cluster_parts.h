/* The steps of loading a cluster file. Private to spec/. */
#pragma once

#include "spec/cluster.h"
#include "spec/node.h"

/* Checks every key's name and the kind of its value, so that later steps need not. Removes the
 * keys that are null, and those without a meaning, for each of which it adds to `notes`. */
bool cluster_check_keys(Node *root, GPtrArray *notes, GError **error);
void cluster_note(GPtrArray *notes, const Node *node, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Values of a checked map, which may be NULL. */
const char *cluster_text(const Node *map, const char *key, const char *otherwise);
double cluster_number(const Node *map, const char *key, double otherwise);
bool cluster_flag(const Node *map, const char *key, bool otherwise);
/* The texts of one list and then of another. Either may be NULL. */
char **cluster_texts(const Node *first, const Node *second);

/* Reads the head and the workers' types, after all else. Changes `root` to the new form. */
bool cluster_read_types(Cluster *cluster, Node *root, GPtrArray *notes, GError **error);
void node_type_clear(NodeType *type);

/* A `node_config` as the cloud's API wants it. */
json_t *cluster_request(Cloud cloud, Node *config, GError **error);
