/* The words that make one attempt's container. */
#pragma once

#include "backends/backend.h"

/* What the shell that opens a command's named pipes calls itself in its complaints. */
#define ORDER_SHELL_NAME "trial-start"

typedef struct {
    const Runtime *runtime;
    const char *uid, *name;
    const char *fifos; /* the stem of the named pipes that the command is to open; or NULL */
} Order;

/* From `create` on. The launch's variables are only named, so the runtime's command must be given
 * them. Free the words with g_strfreev. */
char **order_words(const Order *order, const Launch *launch);
