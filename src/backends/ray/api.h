/* The way to a Ray cluster's dashboard, which serves the Jobs API. */
#pragma once

#include "net/http.h"
#include "spec/spec.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

typedef struct {
    HttpClient *client;
    char *url;
    char *token_source; /* for messages; NULL without a token */
    char *const *env;   /* the spec's */
} Api;

/* Finds the address and the token where Ray's own client does. */
bool api_open(Api *api, const Spec *spec, struct event_base *loop, GError **error);
void api_clear(Api *api);

/* For a reply that is no success. The caller frees it. */
char *api_describe(const Api *api, const HttpReply *reply);
/* Whether asking again cannot help. */
bool api_is_refusal(const HttpReply *reply);

/* The last line of one of Ray's messages, where a traceback has its point, without any value of
 * `env`. The caller frees it. */
char *api_gist(const Api *api, const char *message);
/* "" unless it is there and is text. */
const char *api_text(const json_t *object, const char *key);
