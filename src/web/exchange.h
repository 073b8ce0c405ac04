/* One request to the API and its reply. Only the loop may make and send one; in between, any one
 * thread may fill it in. */
#pragma once

#include "base/error.h"

#include <event2/http.h>
#include <jansson.h>

enum { HTTP_UNAUTHORIZED = 401, HTTP_FORBIDDEN = 403, HTTP_CONFLICT = 409 };

typedef struct {
    struct evhttp_request *request;
    const struct Route *route;
    char *folder; /* of the experiment in the path; or NULL */
    guint trial;  /* in the path; or 0 */
    GHashTable *query;
    json_t *body;

    GString *reply;
    GError *error; /* if set, it is sent in place of `reply` */
    int status;    /* for `error`; when 0, its code decides */
} Exchange;

Exchange *exchange_new(struct evhttp_request *request);
/* Sends the reply, if the client is still there, and frees the exchange. */
void exchange_finish(Exchange *exchange);

/* Sets the error. Always false. */
bool exchange_refuse(Exchange *exchange, int status, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* NULL when the query lacks it. */
const char *exchange_text(const Exchange *exchange, const char *key);
/* Leaves `value` alone when the query lacks it. */
bool exchange_number(Exchange *exchange, const char *key, guint64 least, guint64 most,
                     guint64 *value);

/* With the headers that every reply has. Takes `body`. */
void request_reply(struct evhttp_request *request, int status, const char *type, GBytes *body);
const char *request_header(struct evhttp_request *request, const char *name);
