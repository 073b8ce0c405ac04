#include "net/aws/role.h"

#include "base/text.h"
#include "net/http.h"

#include <string.h>

#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"

enum { TIMEOUT_S = 5, REPLY_BYTES_MAX = 1 << 20 };

struct RoleQuery {
    HttpClient *client;
    enum { STEP_TOKEN, STEP_NAME, STEP_KEYS } step;
    char *header; /* or NULL */
    RoleDone *done;
    void *data;
};

static void on_reply(void *data, const HttpReply *reply);

static void send_step(RoleQuery *query, const char *path)
{
    http_send(query->client, &(HttpRequest){
                                 .method = query->step == STEP_TOKEN ? "PUT" : NULL,
                                 .path = path,
                                 .headers = (const char *[]){query->header, NULL},
                                 .timeout_s = TIMEOUT_S,
                                 .reply_bytes_max = REPLY_BYTES_MAX,
                                 .on_reply = on_reply,
                                 .user = query,
                             });
}

static void finish(RoleQuery *query, const char *document, const char *trouble)
{
    RoleQuery last = *query;
    role_cancel(query);
    last.done(last.data, document, trouble);
}

static void on_reply(void *data, const HttpReply *reply)
{
    RoleQuery *query = data;
    if (!http_is_success(reply)) {
        g_autofree char *status = g_strdup_printf("its service answered HTTP %d", reply->status);
        finish(query, NULL, reply->trouble ? reply->trouble : status);
    } else if (query->step == STEP_TOKEN) {
        text_take(&query->header, g_strconcat("X-aws-ec2-metadata-token: ", reply->body, NULL));
        query->step = STEP_NAME;
        send_step(query, ROLES_PATH);
    } else if (query->step == STEP_NAME) {
        g_autofree char *name = g_strndup(reply->body, strcspn(reply->body, "\r\n"));
        g_autofree char *escaped = g_uri_escape_string(name, "+=,@", FALSE);
        g_autofree char *path = g_strconcat(ROLES_PATH, escaped, NULL);
        query->step = STEP_KEYS;
        send_step(query, path);
    } else {
        finish(query, reply->body, NULL);
    }
}

RoleQuery *role_ask(struct event_base *loop, const AwsSource *source, RoleDone *done, void *data,
                    GError **error)
{
    /* A proxy would read the keys, or answer with its own machine's. */
    const char *proxy = g_str_has_prefix(source->url, "https:") ? NULL : "";
    HttpClient *client = http_client_new(loop, &(HttpService){source->url, .proxy = proxy}, error);
    if (!client)
        return NULL;
    RoleQuery *query = g_new(RoleQuery, 1);
    *query = (RoleQuery){.client = client, .done = done, .data = data};
    if (source->kind == SOURCE_INSTANCE) {
        query->header = g_strdup("X-aws-ec2-metadata-token-ttl-seconds: 60");
        send_step(query, "/latest/api/token");
    } else {
        if (source->authorization)
            query->header = g_strconcat("Authorization: ", source->authorization, NULL);
        query->step = STEP_KEYS;
        send_step(query, source->path);
    }
    return query;
}

void role_cancel(RoleQuery *query)
{
    if (!query)
        return;
    http_client_free(query->client);
    g_free(query->header);
    g_free(query);
}
