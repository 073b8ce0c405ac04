/* A cluster as the user's machine sees it: its file, its cloud, and what is remembered of it in the
 * user's state folder. All of this blocks. */
#pragma once

#include "fleet/provider.h"
#include "fleet/supply.h"

typedef struct {
    Cluster *cluster;
    char *path;  /* of its file; NULL when it was recalled */
    char *label; /* tells it from the user's other clusters */
    char *folder;
    bool is_quiet;

    json_t *facts; /* NULL before site_survey */
    Supply supply;

    GArray *machines;  /* CloudMachine: by the last list, without those that are going */
    CloudMachine head; /* as last seen; its id is NULL when there is none */
    char *key;         /* the path of the private key that lets the user in */

    struct event_base *loop;
    Provider *provider;
    CloudVerdict verdict; /* of the last call */
} Site;

Site *site_open(const char *path, GError **error);
/* As site_remember left it, so that the file may since have changed or gone. */
Site *site_recall(const char *label, GError **error);
void site_free(Site *site);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Site, site_free)

/* One line on standard error, unless the site is quiet. */
void site_say(const Site *site, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Within the state folder. The caller frees it. */
char *site_file(const Site *site, const char *name);
/* A NULL `json` removes the file. */
bool site_write(const Site *site, const char *name, const json_t *json, GError **error);
json_t *site_read(const Site *site, const char *name);
/* Notes the file, the key and the head. */
bool site_remember(const Site *site, GError **error);
/* Keeps this user's other commands from changing the cluster until the descriptor is closed. */
int site_lock(const Site *site, GError **error);

/* cloud.c: the provider's calls, each repeated a few times while its outcome is unsure. */

/* Asks only once. */
bool site_survey(Site *site, GError **error);
bool site_prepare(Site *site, const char *public_key, GError **error);
bool site_unprepare(Site *site, GError **error);
/* Fills `machines` and `head`. Of several heads, that is the first that was launched. */
bool site_list(Site *site, GError **error);
/* Its machine becomes `head`. */
bool site_launch(Site *site, const Order *order, GError **error);
typedef enum { SITE_START, SITE_STOP, SITE_REMOVE } SiteChange;
bool site_change(Site *site, SiteChange change, const CloudMachine *machine, GError **error);
/* Of the head; or NULL. The caller frees it. */
char *site_console(Site *site);
