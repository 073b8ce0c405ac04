/* besom's folder on a cluster's head, and the way to the scaler that it belongs to. */
#pragma once

#include "fleet/supply.h"
#include "net/http.h"

/* In the home folder of `ssh_user` on the head. */
#define HEAD_FOLDER "besom"
/* In that, put there before the scaler starts: */
#define HEAD_CLUSTER_NAME "cluster.yaml"
#define HEAD_FACTS_NAME "facts.json" /* of the provider's `prepare` */
#define HEAD_FILES_NAME "files.tar.gz"
/* Also there: locked and touched by commands that need the head to stay up. */
#define HEAD_HOLD_NAME "hold"

#define HEAD_RAY_ADDRESS "127.0.0.1"
enum { SCALER_PORT = 8270 };

typedef struct {
    char *folder;
    Cluster *cluster;
    json_t *facts;
    Supply supply;
    char *token; /* that the scaler asks for; made when there is none */
    char *ray_token;
} Head;

/* Whether the cluster file at `path` is the one in such a folder, so that this machine is its head.
 */
bool head_is_here(const char *path);
Head *head_open(const char *folder, GError **error);
void head_free(Head *head);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Head, head_free)

/* Keeps the head from counting as idle until this process ends. */
void head_hold(const char *folder);
/* For how long nothing has held it; INFINITY if nothing ever has. */
double head_unheld_s(const Head *head);

/* What lets an experiment's jobs write to its trials' folders, and do nothing else. The caller
 * frees it. */
char *head_return_key(const Head *head, const char *id);

HttpClient *head_connect(const Head *head, struct event_base *loop, GError **error);
/* Takes over `request`. Beside those of scaler.h, a tuner's broker sends
 *   {"do": "demand", "id", "folder", "trials": [{"bundles", "node" once it runs}], "price_max"}
 *   {"do": "withdraw", "id"}
 * and the first is answered by {"news", "failure", "price_per_hour", "is_broke", "machines"}. */
HttpCall *head_send(HttpClient *client, json_t *request,
                    void (*on_reply)(void *, const HttpReply *), void *user);
