/* The way to a site's head, through the user's own `ssh`. Commands that follow each other closely
 * share one connection. */
#pragma once

#include "outpost/cluster/site.h"

enum { SSH_UNREACHABLE = 255 };

/* Makes the cluster's own key if there is none. The caller frees the result. */
char *ssh_public_key(const Site *site, GError **error);
/* The head's, or NULL while it has none. */
const char *ssh_address(const Site *site);
/* For people: a command that logs in. The caller frees it. */
char *ssh_describe(const Site *site);
bool ssh_is_connected(const Site *site);
void ssh_disconnect(const Site *site);

/* Runs a shell line with that `input`, which may be NULL. Returns its status, and unless that is 0
 * sets `error` to the last thing that it or ssh complained of. */
int ssh_run(const Site *site, const char *line, GBytes *input, GError **error);

/* A request of agent.h. */
typedef struct {
    json_t *request;     /* which is taken over */
    GHashTable *files;   /* that go with it: GBytes by name; or NULL */
    const char *folder;  /* for the files that come back; or NULL */
    const char *program; /* NULL for the besom that the head was last set up with */
    int status;          /* of ssh, afterwards */
} Inquiry;

json_t *ssh_ask(const Site *site, Inquiry *inquiry, GError **error);
/* For `files`. */
GHashTable *ssh_files_new(void);
