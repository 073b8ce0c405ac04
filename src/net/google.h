/* Calls to one of Google Cloud's JSON services: credentials, pacing and retries.
 *
 * Callbacks come straight from the loop, never from within a function here. They may send, or free
 * the client. */
#pragma once

#include "base/error.h"

#include <event2/event.h>
#include <jansson.h>

typedef struct Google Google;

/* Makes no request. With `is_on_instance`, the credentials are those of the machine's metadata
 * server, which is never asked otherwise. */
Google *google_new(struct event_base *loop, const char *url, bool is_on_instance, GError **error);
/* Calls that are under way are not answered. */
void google_free(Google *google);

/* It lasts for the callback. */
typedef struct {
    int status;          /* 0 without a reply */
    const char *reason;  /* the service's, such as "notFound"; or "" */
    const char *trouble; /* NULL on success, else one line for people */
    bool may_pass;       /* it is unwell, throttled or logged out, and may have acted */
    json_t *json;        /* on success */
} GoogleReply;

typedef void GoogleDone(void *data, const GoogleReply *reply);

/* `path` follows the client's URL, and is escaped. `body` may be NULL. A call is tried a few times,
 * so it must be harmless when repeated. */
void google_send(Google *google, const char *method, const char *path, const json_t *body,
                 GoogleDone *done, void *data);
