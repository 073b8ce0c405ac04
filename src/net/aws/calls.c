/* The client: a queue for each operation, from which calls are signed, sent and tried again. */
#include "net/aws/calls.h"

#include "base/timer.h"
#include "net/aws/pace.h"
#include "net/aws/verdict.h"

enum { LANE_WIDTH = 8, IN_FLIGHT_MAX = 32 };
static const double BACKOFF_S_FIRST = 0.25;

/* How often one call may meet each verdict. Rejected keys get a second try, after a refresh. */
static const int tries_max[AWS_UNSURE + 1] = {
    [AWS_THROTTLED] = 7, [AWS_LOGGED_OUT] = 2, [AWS_UNSURE] = 3};

/* A call keeps its place in its lane until it is answered. */
typedef struct {
    GQueue calls;
    Pace pace;
} Lane;

struct Aws {
    struct event_base *loop;
    struct event *wake;
    AwsEndpoints *endpoints;
    AwsCredentials *credentials;
    GHashTable *clients; /* by URL */
    GHashTable *lanes;   /* by permission */
    int in_flight;
};

struct AwsCall {
    Aws *aws;
    Lane *lane;
    AwsRequest request;
    AwsCall **handle;
    AwsDone *done;
    void *data;

    int tries[AWS_UNSURE + 1];
    double due_s;
    bool may_have_acted;
    /* Of the try in flight. */
    HttpCall *http;
    AwsKeys *keys;
    double sent_s;
};

static void wake(Aws *aws)
{
    event_active(aws->wake, 0, 0);
}

/* Takes the call out of the client. */
static void withdraw(AwsCall *call)
{
    call->aws->in_flight -= call->http != NULL;
    http_cancel(call->http);
    g_queue_remove(&call->lane->calls, call);
    *call->handle = NULL;
    wake(call->aws);
}

static void call_free(AwsCall *call)
{
    AwsRequest *request = &call->request;
    g_free(request->operation);
    g_free(request->object);
    g_free(request->url);
    g_free(request->path);
    g_free(request->header);
    g_free(request->mistake);
    g_bytes_unref(request->body);
    json_decref(request->result);
    aws_keys_unref(call->keys);
    g_free(call);
}

/* The client may be gone afterwards. */
static void answer(AwsCall *call, const AwsReply *reply)
{
    withdraw(call);
    call->done(call->data, reply);
    call_free(call);
}

static void answer_failure(AwsCall *call, AwsVerdict verdict, const char *code, const char *message,
                           const char *trouble)
{
    g_autofree char *kept = g_strdup(trouble);
    if (call->may_have_acted && verdict != AWS_REFUSED)
        verdict = AWS_UNSURE;
    answer(call, &(AwsReply){verdict, code, message, kept, .body = "",
                             .follows_lost_reply = call->may_have_acted});
}

static void on_failure(AwsCall *call, const HttpReply *reply)
{
    Aws *aws = call->aws;
    g_auto(AwsFailure) failure = aws_judge(&call->request, reply, call->keys, aws_region(aws));
    AwsVerdict verdict = failure.verdict;
    int tries = ++call->tries[verdict];
    double now_s = clock_steady_s();
    call->may_have_acted |= reply->times_sent > (verdict == AWS_UNSURE ? 0 : 1);
    if (verdict == AWS_THROTTLED)
        pace_note_throttled(&call->lane->pace, call->sent_s, now_s);
    else if (verdict == AWS_LOGGED_OUT)
        aws_credentials_note(aws->credentials, call->keys, false);
    else if (verdict == AWS_UNSURE)
        call->due_s = now_s + BACKOFF_S_FIRST * exp2(tries) * g_random_double_range(0.25, 0.75);
    else
        pace_note_passed(&call->lane->pace, call->sent_s);
    if (tries >= tries_max[verdict] || reply->is_lasting)
        answer_failure(call, verdict, failure.code, failure.message, failure.trouble);
}

static void on_reply(void *data, const HttpReply *reply)
{
    AwsCall *call = data;
    AwsRequest *request = &call->request;
    call->http = NULL;
    call->aws->in_flight--;
    wake(call->aws);
    AwsReading reading = !http_is_success(reply) ? READING_GARBLED
                         : request->read         ? request->read(request, reply)
                                                 : READING_DONE;
    if (reading == READING_GARBLED) {
        on_failure(call, reply);
        return;
    }
    pace_note_passed(&call->lane->pace, call->sent_s);
    aws_credentials_note(call->aws->credentials, call->keys, true);
    if (reading == READING_MORE)
        memset(call->tries, 0, sizeof call->tries);
    else
        answer(call, &(AwsReply){AWS_OK, "", "", NULL, request->result, reply->body,
                                 .size = reply->size});
}

static HttpClient *client_for(Aws *aws, const char *url, GError **error)
{
    HttpClient *client = g_hash_table_lookup(aws->clients, url);
    if (client)
        return client;
    client =
        http_client_new(aws->loop, &(HttpService){url, .ca_pem = aws->endpoints->ca_pem}, error);
    if (client)
        g_hash_table_insert(aws->clients, g_strdup(url), client);
    return client;
}

static void send_try(AwsCall *call, AwsKeys *keys)
{
    const AwsRequest *request = &call->request;
    const AwsEndpoint *endpoint = &call->aws->endpoints->of[request->service];
    HttpClient *client = client_for(call->aws, request->url ? request->url : endpoint->url, NULL);
    g_assert(client); /* aws_new has checked the endpoints */
    g_autofree char *token =
        keys->token ? g_strconcat("X-Amz-Security-Token: ", keys->token, NULL) : NULL;
    HttpSigner signer = {endpoint->region, aws_services[request->service].name, keys->id,
                         keys->secret};
    const char *headers[] = {request->header, token, NULL};
    HttpRequest http = {
        .method = request->method,
        .path = request->path,
        .body = request->body,
        .content_type = request->content_type,
        .headers = request->header ? headers : headers + 1,
        .signer = &signer,
        .stall_s = request->stall_s,
        .timeout_s = request->timeout_s,
        .reply_bytes_max = request->reply_bytes_max,
        .on_reply = on_reply,
        .user = call,
    };
    call->http = http_send(client, &http);
    call->aws->in_flight++;
    aws_keys_unref(call->keys);
    call->keys = aws_keys_ref(keys);
    call->sent_s = clock_steady_s();
    pace_note_sent(&call->lane->pace, call->sent_s);
}

/* The first that is not in flight, unless it must wait for one that is. A lane's first never waits
 * for other lanes, so that no flood of reads holds up a stop. */
static AwsCall *next_call(const Aws *aws, const Lane *lane)
{
    GList *link = lane->calls.head;
    int ahead = 0;
    for (; link && ((AwsCall *)link->data)->http; link = link->next)
        ahead++;
    if (!link || ahead >= LANE_WIDTH || (ahead && aws->in_flight >= IN_FLIGHT_MAX))
        return NULL;
    AwsCall *call = link->data;
    for (link = link->prev; link && call->request.object; link = link->prev)
        if (g_strcmp0(((AwsCall *)link->data)->request.object, call->request.object) == 0)
            return NULL;
    return call;
}

/* Sends what may go, and lowers `*wake_s` to when more may. False once it has answered a call,
 * after which the client may be gone. */
static bool advance(Aws *aws, Lane *lane, double *wake_s)
{
    for (AwsCall *call; (call = next_call(aws, lane));) {
        if (call->request.mistake) {
            answer_failure(call, AWS_REFUSED, call->request.mistake_code, "",
                           call->request.mistake);
            return false;
        }
        double due_s = MAX(call->due_s, pace_due_s(&lane->pace));
        if (due_s > clock_steady_s()) {
            *wake_s = MIN(*wake_s, due_s);
            break;
        }
        const char *trouble = NULL;
        AwsKeys *keys = aws_credentials_get(aws->credentials, &trouble);
        if (!keys && trouble)
            answer_failure(call, AWS_LOGGED_OUT, "", "", trouble);
        if (!keys)
            return !trouble;
        send_try(call, keys);
    }
    return true;
}

static void on_wake(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Aws *aws = data;
    double wake_s = INFINITY;
    GHashTableIter lanes;
    g_hash_table_iter_init(&lanes, aws->lanes);
    for (void *lane; g_hash_table_iter_next(&lanes, NULL, &lane);)
        if (!advance(aws, lane, &wake_s))
            return;
    if (!isinf(wake_s))
        timer_set(aws->wake, wake_s);
}

void aws_send(Aws *aws, AwsCall **call, const AwsRequest *request, AwsDone *done, void *data)
{
    g_assert(!*call);
    g_autofree char *name =
        g_strconcat(aws_services[request->service].name, ":", request->operation, NULL);
    Lane *lane = g_hash_table_lookup(aws->lanes, name);
    if (!lane) {
        lane = g_new0(Lane, 1);
        g_hash_table_insert(aws->lanes, g_steal_pointer(&name), lane);
    }
    *call = g_new(AwsCall, 1);
    **call = (AwsCall){
        .aws = aws, .lane = lane, .request = *request, .handle = call, .done = done, .data = data};
    g_queue_push_tail(&lane->calls, *call);
    wake(aws);
}

void aws_cancel(AwsCall **call)
{
    AwsCall *cancelled = *call;
    if (!cancelled)
        return;
    withdraw(cancelled);
    call_free(cancelled);
}

static bool check_endpoints(Aws *aws, GError **error)
{
    for (int service = 0; service < AWS_SERVICE_COUNT; service++) {
        const AwsEndpoint *endpoint = &aws->endpoints->of[service];
        if (endpoint->origin && !client_for(aws, endpoint->url, error)) {
            g_prefix_error(error, "%s: ", endpoint->origin);
            return false;
        }
    }
    return true;
}

static void lane_free(void *data)
{
    Lane *lane = data;
    g_queue_clear_full(&lane->calls, (GDestroyNotify)call_free);
    g_free(lane);
}

Aws *aws_new(struct event_base *loop, const AwsSettings *settings, GError **error)
{
    g_autoptr(AwsProfile) profile = aws_profile_read(settings->profile, error);
    g_autoptr(AwsEndpoints) endpoints =
        profile ? aws_endpoints_find(profile, settings->region, error) : NULL;
    if (!endpoints || !http_can_sign(error))
        return NULL;
    Aws *aws = g_new(Aws, 1);
    *aws = (Aws){
        .loop = loop,
        .wake = evtimer_new(loop, on_wake, aws),
        .endpoints = g_steal_pointer(&endpoints),
        .clients = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                         (GDestroyNotify)http_client_free),
        .lanes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, lane_free),
    };
    AwsSettings settled = {settings->profile, aws_region(aws), settings->may_ask_instance};
    aws->credentials = aws_credentials_new(loop, &settled, aws->wake);
    if (!check_endpoints(aws, error))
        g_clear_pointer(&aws, aws_free);
    return aws;
}

void aws_free(Aws *aws)
{
    if (!aws)
        return;
    g_hash_table_unref(aws->clients);
    g_hash_table_unref(aws->lanes);
    aws_credentials_free(aws->credentials);
    aws_endpoints_free(aws->endpoints);
    event_free(aws->wake);
    g_free(aws);
}

const char *aws_region(const Aws *aws)
{
    return aws->endpoints->region;
}

const AwsEndpoints *aws_endpoints(const Aws *aws)
{
    return aws->endpoints;
}
