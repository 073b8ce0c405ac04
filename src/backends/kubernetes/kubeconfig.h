/* Which cluster, and as whom: from the files that kubectl reads, else from the account of the pod
 * that besom itself runs in. */
#pragma once

#include "base/error.h"

#include <jansson.h>

typedef struct {
    char *context; /* NULL for the pod's own account */
    char *namespace;
    json_t *cluster, *user; /* as a kubeconfig has them, but with paths made absolute */
} Kubeconfig;

/* A NULL `context` is the current one. */
bool kubeconfig_load(Kubeconfig *config, const char *context, GError **error);
void kubeconfig_clear(Kubeconfig *config);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Kubeconfig, kubeconfig_clear)

/* What `entry` gives as `KEY-data`, else in the file that `KEY` names, else NULL. */
bool kubeconfig_read_pem(const json_t *entry, const char *key, char **pem, GError **error);
