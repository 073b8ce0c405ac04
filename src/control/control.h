/* The line to a running tuner: one JSON request and one JSON reply on a Unix socket.
 *
 * The socket has an abstract name, so it works whatever the file system and leaves no file. The
 * kernel says who is calling, and only the tuner's own user, or root, is answered. */
#pragma once

#include "store/claim.h"

#include <event2/event.h>
#include <jansson.h>

typedef struct Control Control;

/* Returns the reply, or NULL with an error. Setting `*ticket` holds the reply back until
 * control_release has been given that ticket or a later one. */
typedef json_t *ControlHandler(void *data, const json_t *request, guint64 *ticket, GError **error);

Control *control_listen(struct event_base *loop, const char *token, ControlHandler *handler,
                        void *data, GError **error);
/* Sends the replies that are still held. */
void control_free(Control *control);
/* With `trouble`, the replies that must still wait become errors that say so. */
void control_release(Control *control, guint64 ticket, const GError *trouble);

/* For another process. Takes `request`. The tuner's errors come back as they were set. */
json_t *control_call(const Driver *driver, json_t *request, GError **error);
