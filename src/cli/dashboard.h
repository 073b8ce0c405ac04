/* What `ui` and `--ui` share. */
#pragma once

#include "cli/command.h"
#include "web/doorway.h"

#define FLAG_UI                                                                                    \
    {                                                                                              \
        "ui", 0, NULL, "Serve the dashboard while it runs, and print its link"                     \
    }

/* The caller frees it. */
char *dashboard_link(const Doorway *doorway);
/* If the call says --ui, starts a server that ends with this process, however that ends. Call it
 * while there is no thread and no open store. */
bool dashboard_accompany(const Call *call, GError **error);
