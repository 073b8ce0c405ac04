/* Calls to the API server, each with credentials that are fresh. Callbacks come from the loop. */
#pragma once

#include "backends/kubernetes/kubeconfig.h"
#include "backends/remote/engine.h"

typedef struct Api Api;
typedef struct ApiCall ApiCall;

typedef struct {
    int status;          /* 0 if the server said nothing */
    const char *trouble; /* for people; NULL on success */
    json_t *body;        /* may be NULL */
} ApiReply;

typedef struct {
    const char *method; /* a literal; NULL is GET */
    const char *path;   /* within the namespace, unless it starts with '/' */
    const json_t *body;
    void (*on_data)(void *data, const char *bytes, size_t size); /* as for HttpRequest */
    void (*on_reply)(void *data, const ApiReply *reply);
    void *data;
    double timeout_s; /* as for HttpRequest */
} ApiRequest;

/* Credentials or certificates that have never worked end the run. Later they are only trouble. */
Api *api_new(const EngineSetup *setup, const Kubeconfig *config, GError **error);
/* Every call must be over or cancelled. */
void api_free(Api *api);

/* `*slot` holds the call until just before `on_reply`. One that it held is cancelled. */
void api_send(Api *api, ApiCall **slot, const ApiRequest *request);
void api_cancel(ApiCall **slot);

/* For the reply to a POST. */
bool api_says_it_exists(const ApiReply *reply);
