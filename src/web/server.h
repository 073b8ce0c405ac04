/* The HTTP server of the dashboard and the API. It reads stores and asks tuners as any command
 * does, from a process of its own, so nothing that a client does can hold up a run. */
#pragma once

#include "web/doorway.h"

typedef struct Server Server;

/* Once in a process. SIGINT and SIGTERM are heeded from here on. */
Server *server_open(const Doorway *doorway, GError **error);
/* Serves until SIGINT or SIGTERM, and returns that; or until `lifeline_fd`, unless it is -1, is
 * closed at its other end, and returns 0. Threads may be left, so the process must then exit. */
int server_run(Server *server, int lifeline_fd);
