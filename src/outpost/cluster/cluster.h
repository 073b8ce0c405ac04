/* What `besom cluster` does. Each returns how the cluster then stands, as docs/commands.md
 * describes for `cluster status --json`, and tells its steps on standard error. */
#pragma once

#include "outpost/cluster/site.h"

json_t *site_up(Site *site, GError **error);
/* Changes nothing, and starts no head. */
json_t *site_status(Site *site, GError **error);
/* `type` may be NULL. */
json_t *site_scale(Site *site, guint workers, const char *type, GError **error);
json_t *site_down(Site *site, bool is_forced, GError **error);

/* For these: by the last list and, unless it is NULL, the agent's `answer`, which is taken over. */
json_t *site_describe(const Site *site, json_t *answer);

/* In the state folder: a file for each experiment that was sent from here, named by its uid, with
 * its "folder" and "name", until its last results are back. */
#define SITE_SENT_NAME "sent"
