#include "net/google.h"

#include "base/fields.h"
#include "base/text.h"
#include "base/timer.h"
#include "net/google/tokens.h"
#include "net/http.h"

#include <string.h>

enum { TRIES_MAX = 4, SENT_MAX = 32, MESSAGE_LENGTH_MAX = 1000 };
static const double FIRST_PAUSE_S = 0.25;

struct Google {
    HttpClient *client;
    GoogleTokens *tokens;
    struct event *wake;
    GQueue calls;
    int n_sent;
};

typedef struct {
    Google *google;
    char *method, *path;
    GBytes *body;
    GoogleDone *done;
    void *data;
    char *token; /* that it was sent with; NULL while it waits */
    int tries;
    bool was_rejected;
    double due_s;
} Call;

static void call_free(void *data)
{
    Call *call = data;
    g_free(call->method);
    g_free(call->path);
    g_free(call->token);
    g_bytes_unref(call->body);
    g_free(call);
}

/* The client may be gone afterwards. */
static void answer(Call *call, const GoogleReply *reply)
{
    g_queue_remove(&call->google->calls, call);
    event_active(call->google->wake, 0, 0);
    call->done(call->data, reply);
    call_free(call);
}

static char *describe(const Call *call, const HttpReply *http, const json_t *json)
{
    if (http->trouble)
        return g_strdup_printf("Google Cloud cannot be reached: %s", http->trouble);
    if (http->status == 401)
        return g_strdup_printf("Google Cloud does not accept the credentials; %s",
                               google_tokens_fix(call->google->tokens));
    const char *said = field_text(json, "error.message");
    if (!said)
        return g_strdup_printf("Google Cloud's reply (HTTP %d) cannot be read; check the endpoint "
                               "and any proxy",
                               http->status);
    g_autofree char *line = g_strndup(said, MESSAGE_LENGTH_MAX);
    return text_printable(g_strdelimit(line, "\r\n\t", ' '));
}

static bool may_pass(const HttpReply *http, const char *reason)
{
    const char *const reasons[] = {"rateLimitExceeded", "userRateLimitExceeded", "resourceNotReady",
                                   NULL};
    if (http->trouble)
        return !http->is_lasting;
    return http_is_success(http) || http->status == 401 || http->status == 408 ||
           http->status == 429 || http->status >= 500 || g_strv_contains(reasons, reason);
}

static void on_reply(void *data, const HttpReply *http)
{
    Call *call = data;
    Google *google = call->google;
    google->n_sent--;
    g_autofree char *token = g_steal_pointer(&call->token);
    json_auto_t *json = json_loadb(http->body, http->size, JSON_ALLOW_NUL, NULL);
    if (http_is_success(http) && json_is_object(json)) {
        answer(call, &(GoogleReply){http->status, "", .json = json});
        return;
    }
    const char *reason =
        field_text_or(json_array_get(field(json, "error.errors"), 0), "reason", "");
    g_autofree char *trouble = describe(call, http, json);
    GoogleReply reply = {http->status, reason, trouble, .may_pass = may_pass(http, reason)};
    bool is_rejected = http->status == 401;
    if (is_rejected)
        google_tokens_reject(google->tokens, token);
    if (!reply.may_pass || ++call->tries == TRIES_MAX || (is_rejected && call->was_rejected)) {
        answer(call, &reply);
        return;
    }
    call->was_rejected |= is_rejected;
    double pause_s = ldexp(FIRST_PAUSE_S, call->tries - 1) * g_random_double_range(0.5, 1.5);
    call->due_s = is_rejected ? 0 : clock_steady_s() + pause_s;
    event_active(google->wake, 0, 0);
}

static void on_wake(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    Google *google = data;
    double due_s = INFINITY;
    for (GList *link = google->calls.head; link && google->n_sent < SENT_MAX; link = link->next) {
        Call *call = link->data;
        if (call->token)
            continue;
        if (call->due_s > clock_steady_s()) {
            due_s = fmin(due_s, call->due_s);
            continue;
        }
        const char *trouble, *token = google_tokens_get(google->tokens, &trouble);
        if (trouble) {
            g_autofree char *kept = g_strdup(trouble);
            answer(call, &(GoogleReply){.reason = "", .trouble = kept, .may_pass = true});
        }
        if (!token)
            return;
        call->token = g_strdup(token);
        google->n_sent++;
        http_client_identify(google->client, &(HttpIdentity){.token = token});
        http_send(google->client, &(HttpRequest){call->method, call->path, call->body,
                                                 .on_reply = on_reply, .user = call});
    }
    if (isfinite(due_s))
        timer_set(google->wake, due_s);
}

void google_send(Google *google, const char *method, const char *path, const json_t *body,
                 GoogleDone *done, void *data)
{
    Call *call = g_new(Call, 1);
    *call = (Call){
        .google = google,
        .method = g_strdup(method),
        .path = g_strdup(path),
        .body = body ? field_to_bytes(body) : NULL,
        .done = done,
        .data = data,
    };
    g_queue_push_tail(&google->calls, call);
    event_active(google->wake, 0, 0);
}

Google *google_new(struct event_base *loop, const char *url, bool is_on_instance, GError **error)
{
    HttpClient *client = http_client_new(loop, &(HttpService){.url = url}, error);
    if (!client)
        return NULL;
    Google *google = g_new0(Google, 1);
    google->client = client;
    google->wake = evtimer_new(loop, on_wake, google);
    google->tokens = google_tokens_new(loop, is_on_instance, google->wake);
    return google;
}

void google_free(Google *google)
{
    http_client_free(google->client);
    google_tokens_free(google->tokens);
    g_queue_clear_full(&google->calls, call_free);
    event_free(google->wake);
    g_free(google);
}
