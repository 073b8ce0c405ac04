#include "answers.h"

#include "base/errand.h"
#include "base/text.h"
#include "fuzz.h"
#include "net/http.h"

#include <stdlib.h>
#include <string.h>

/* After so many, all is silent: an answer that names itself as its next page must not go on. */
enum { ANSWERS_MAX = 120 };

typedef struct {
    int status;
    const char *words, *body;
    bool is_used;
} Answer;

struct HttpClient {
    struct event_base *loop;
};

/* An errand is one too. */
struct HttpCall {
    struct event *due;
    int status;
    char *body;
    HttpClient *client;
    HttpRequest request;
    ErrandDone *done;
};

static struct {
    char **parts;
    GArray *answers;
    GPtrArray *calls;
    HttpCall *streaming;
    GRand *cuts;
    GString *heard;
    guint n_given;
} world;

void answers_load(const char *input, size_t size)
{
    g_autofree char *text = g_strconcat("\n", input, NULL);
    world.parts = g_strsplit(text, "\n@", 0);
    world.answers = g_array_new(FALSE, FALSE, sizeof(Answer));
    world.calls = g_ptr_array_new();
    world.cuts = fuzz_random(input, size);
    world.heard = g_string_new(NULL);
    world.n_given = 0;
    g_setenv("AWS_ACCESS_KEY_ID", "id", TRUE);
    g_setenv("AWS_SECRET_ACCESS_KEY", "made-up", TRUE);
    for (char **part = world.parts + 1; *part; part++) {
        char *body = *part, *words = strsep(&body, "\n");
        Answer answer = {(int)(strtoul(words, &words, 10) % 600), .body = body ? body : ""};
        answer.words = g_strchug(words);
        g_array_append_val(world.answers, answer);
    }
}

void answers_hear(const char *text)
{
    g_string_append_printf(world.heard, "%s\n", text ? text : "");
}

void answers_clear(void)
{
    const char *expected = fuzz_is_seed ? answers_take("expected") : NULL;
    require(!expected || strstr(world.heard->str, expected), "%s, in\n%s", expected,
            world.heard->str);
    g_string_free(world.heard, TRUE);
    require(world.calls->len == 0, "%u calls are left", world.calls->len);
    g_strfreev(world.parts);
    g_array_unref(world.answers);
    g_ptr_array_unref(world.calls);
    g_rand_free(world.cuts);
}

static const Answer *find_answer(const char *request)
{
    Answer *found = NULL;
    for (guint i = 0; i < world.answers->len && (!found || found->is_used); i++)
        if (strstr(request, g_array_index(world.answers, Answer, i).words))
            found = &g_array_index(world.answers, Answer, i);
    if (found)
        found->is_used = true;
    return found;
}

const char *answers_take(const char *request)
{
    const Answer *answer = find_answer(request);
    return answer ? answer->body : NULL;
}

void answers_write(const char *name, const char *variable, const char *otherwise)
{
    const char *text = answers_take(name);
    text = text ? text : otherwise;
    g_unsetenv(variable);
    if (text) {
        fuzz_write(name, text, strlen(text));
        g_setenv(variable, name, TRUE);
    }
}

static void drop(HttpCall *call)
{
    if (!call)
        return;
    require(g_ptr_array_remove(world.calls, call), "a call is cancelled after its end");
    world.streaming = call == world.streaming ? NULL : world.streaming;
    event_free(call->due);
    g_free(call->body);
    g_free(call);
}

static void reply_cb(evutil_socket_t fd, short what, void *data)
{
    HttpCall *call = world.streaming = data;
    HttpRequest request = call->request;
    g_autofree char *body = g_steal_pointer(&call->body);
    HttpReply reply = {call->status,    call->status ? NULL : "the connection broke",
                       .body = body,    .size = strlen(body),
                       .times_sent = 1, .headers = ""};
    while (request.on_data && reply.status / 100 == 2 && reply.size > 0) {
        size_t piece = fuzz_piece(world.cuts, reply.size);
        request.on_data(request.user, reply.body, piece);
        if (!world.streaming)
            return;
        reply.body += piece;
        reply.size -= piece;
    }
    drop(call);
    if (request.on_reply)
        request.on_reply(request.user, &reply);
}

static void exit_cb(evutil_socket_t fd, short what, void *data)
{
    HttpCall call = *(HttpCall *)data;
    g_autofree char *body = g_strdup(call.body), *none = g_strdup("");
    g_autofree char *trouble = call.status ? text_printable(*body ? body : "it failed") : NULL;
    drop(data);
    call.done(call.request.user,
              &(ErrandResult){ERRAND_EXITED, call.status, trouble ? none : body,
                              trouble ? body : none, trouble ? 0 : strlen(body), trouble});
}

static HttpCall *begin(struct event_base *loop, const char *request, Answer otherwise,
                       event_callback_fn end)
{
    const Answer *answer = find_answer(request);
    answer = answer ? answer : &otherwise;
    HttpCall *call = g_new(HttpCall, 1);
    *call =
        (HttpCall){evtimer_new(loop, end, call), answer->status, .body = g_strdup(answer->body)};
    g_ptr_array_add(world.calls, call);
    if (world.n_given++ < ANSWERS_MAX)
        evtimer_add(call->due, &(struct timeval){0});
    return call;
}

REPLACE(HttpCall *, http_send, HttpClient *client, const HttpRequest *request)
{
    g_autoptr(GString) text = g_string_new(request->method ? request->method : "GET");
    g_string_append_printf(text, " %s ", request->path);
    for (const char *const *header = request->headers; header && *header; header++)
        g_string_append_printf(text, "%s ", *header);
    if (request->body)
        g_string_append_len(text, g_bytes_get_data(request->body, NULL),
                            (gssize)MIN(g_bytes_get_size(request->body), 200));
    const char *action = strstr(text->str, "Action=");
    action = action ? action + strlen("Action=") : NULL;
    g_autofree char *empty =
        action ? g_strdup_printf("<%.*sResponse/>", (int)strcspn(action, "&"), action) : NULL;
    HttpCall *call =
        begin(client->loop, text->str, (Answer){200, .body = empty ? empty : "{}"}, reply_cb);
    call->client = client;
    call->request = *request;
    return call;
}

REPLACE(HttpClient *, http_client_new, struct event_base *loop, const HttpService *service,
        GError **error)
{
    require(service->url, "a service has no address");
    return g_memdup2(&(HttpClient){loop}, sizeof(HttpClient));
}

REPLACE(void, http_client_free, HttpClient *client)
{
    for (guint i = world.calls->len; client && i-- > 0;)
        if (((HttpCall *)world.calls->pdata[i])->client == client)
            drop(world.calls->pdata[i]);
    g_free(client);
}

REPLACE(void, http_client_identify, HttpClient *client, const HttpIdentity *identity)
{
}

REPLACE(bool, http_can_sign, GError **error)
{
    return true;
}

REPLACE(void, http_cancel, HttpCall *call)
{
    drop(call);
}

REPLACE(Errand *, errand_start, struct event_base *loop, const ErrandOrder *order, ErrandDone *done,
        void *data)
{
    g_autofree char *line = g_strjoinv(" ", (char **)order->argv);
    HttpCall *call = begin(loop, line, (Answer){.body = ""}, exit_cb);
    call->done = done;
    call->request.user = data;
    return (Errand *)call;
}

REPLACE(void, errand_cancel, Errand *errand)
{
    drop((HttpCall *)errand);
}

REPLACE(char *, g_find_program_in_path, const char *program)
{
    return g_strdup(program);
}

/* The pull of an image, which fails. */
REPLACE(gboolean, g_spawn_sync, const char *folder, char **argv, char **variables,
        GSpawnFlags flags, GSpawnChildSetupFunc set_up, void *data, char **out, char **err,
        int *status, GError **error)
{
    return FALSE;
}
