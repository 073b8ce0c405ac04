/* Where the server listens. */
#pragma once

#include "base/error.h"

enum { DOORWAY_USUAL_PORT = -1 };

/* A port that is listened on, and the secret that goes with it. */
typedef struct {
    int fd;
    char *url, *host, *token;
    char **proxies; /* other names that lead here; ends with NULL */
    bool is_loopback;
} Doorway;

/* `host` is NULL for loopback, and `port` 0 for any. `proxies` is a list with commas, or NULL. */
Doorway *doorway_open(const char *host, int port, const char *proxies, GError **error);
void doorway_free(Doorway *doorway);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Doorway, doorway_free)
