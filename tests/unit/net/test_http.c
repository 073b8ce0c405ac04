#include "net/http.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <signal.h>

typedef struct {
    struct event_base *loop;
    struct evhttp *server;
    HttpClient *client;
    HttpCall *call;
    struct evhttp_request *open; /* that the server has not finished answering */
    int requests, status;
    char *trouble;
    GString *body, *streamed;
} Rig;

static void serve(struct evhttp_request *request, void *data)
{
    Rig *rig = data;
    rig->requests++;
    const char *path = evhttp_request_get_uri(request);
    struct evbuffer *out = evhttp_request_get_output_buffer(request);
    if (g_str_equal(path, "/base/moved")) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Location", "/base/echo");
        evhttp_send_reply(request, 307, "Moved", NULL);
    } else if (g_str_equal(path, "/base/echo")) {
        evbuffer_add_printf(
            out,
            "%s: ", evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization"));
        evbuffer_add_buffer(out, evhttp_request_get_input_buffer(request));
        evhttp_send_reply(request, 200, "OK", NULL);
    } else if (g_str_equal(path, "/base/stream")) {
        struct evbuffer *chunk = evbuffer_new();
        evbuffer_add_printf(chunk, "first");
        evhttp_send_reply_start(request, 200, "OK");
        evhttp_send_reply_chunk(request, chunk);
        evbuffer_free(chunk);
        rig->open = request;
    } else {
        evbuffer_add_printf(out, "no such thing");
        evhttp_send_reply(request, 404, "Not Found", NULL);
    }
}

static void finish_answer(Rig *rig)
{
    if (rig->open)
        evhttp_send_reply_end(g_steal_pointer(&rig->open));
}

static void set_up(Rig *rig, const void *unused)
{
    (void)unused;
    *rig = (Rig){.loop = event_base_new(), .body = g_string_new(""), .streamed = g_string_new("")};
    rig->server = evhttp_new(rig->loop);
    evhttp_set_gencb(rig->server, serve, rig);
    int fd =
        evhttp_bound_socket_get_fd(evhttp_bind_socket_with_handle(rig->server, "127.0.0.1", 0));
    struct sockaddr_in address = {0};
    g_assert_cmpint(getsockname(fd, &address, &(socklen_t){sizeof address}), ==, 0);
    g_autofree char *url = g_strdup_printf("http://127.0.0.1:%d/base/", ntohs(address.sin_port));
    rig->client = http_client_new(rig->loop, &(HttpService){.url = url}, NULL);
    http_client_identify(rig->client, &(HttpIdentity){.token = "key\nX-Other: 1"});
}

static void tear_down(Rig *rig, const void *unused)
{
    (void)unused;
    finish_answer(rig);
    http_client_free(rig->client);
    evhttp_free(rig->server);
    event_base_free(rig->loop);
    g_string_free(rig->body, TRUE);
    g_string_free(rig->streamed, TRUE);
    g_free(rig->trouble);
}

static void on_reply(void *data, const HttpReply *reply)
{
    Rig *rig = data;
    rig->status = reply->status;
    rig->trouble = g_strdup(reply->trouble);
    g_string_assign(rig->body, reply->body);
    event_base_loopbreak(rig->loop);
}

static void ask(Rig *rig, HttpRequest request)
{
    request.on_reply = on_reply;
    request.user = rig;
    rig->call = http_send(rig->client, &request);
    event_base_dispatch(rig->loop);
}

static void take_and_finish(void *data, const char *bytes, size_t size)
{
    Rig *rig = data;
    g_string_append_len(rig->streamed, bytes, (gssize)size);
    finish_answer(rig);
}

static void cancel_at_once(void *data, const char *bytes, size_t size)
{
    Rig *rig = data;
    take_and_finish(rig, bytes, size);
    http_cancel(rig->call);
    http_send(rig->client, &(HttpRequest){.path = "/absent", .on_reply = on_reply, .user = rig});
}

static void test_body_and_token(Rig *rig, const void *unused)
{
    (void)unused;
    g_autoptr(GBytes) body = g_bytes_new_static("{}", 2);
    ask(rig, (HttpRequest){.method = "PUT", .path = "/echo", .body = body});
    g_assert_null(rig->trouble);
    g_assert_cmpstr(rig->body->str, ==, "Bearer key: {}");
}

static void test_no_redirect(Rig *rig, const void *unused)
{
    (void)unused;
    ask(rig, (HttpRequest){.path = "/moved"});
    g_assert_cmpint(rig->status, ==, 307);
    g_assert_cmpint(rig->requests, ==, 1);
}

static void test_cap(Rig *rig, const void *unused)
{
    (void)unused;
    ask(rig, (HttpRequest){.path = "/echo", .reply_bytes_max = 4});
    g_assert_cmpstr(rig->trouble, ==, "the reply is longer than 4 bytes");
}

static void test_timeout(Rig *rig, const void *unused)
{
    (void)unused;
    ask(rig, (HttpRequest){.path = "/stream", .timeout_s = 0.05});
    g_assert_nonnull(rig->trouble);
}

static void test_stream(Rig *rig, const void *unused)
{
    (void)unused;
    ask(rig, (HttpRequest){.path = "/stream", .on_data = take_and_finish});
    g_assert_null(rig->trouble);
    g_assert_cmpstr(rig->body->str, ==, "");
    ask(rig, (HttpRequest){.path = "/absent", .on_data = take_and_finish});
    g_assert_cmpstr(rig->body->str, ==, "no such thing");
    g_assert_cmpstr(rig->streamed->str, ==, "first");
}

static void test_cancel(Rig *rig, const void *unused)
{
    (void)unused;
    ask(rig, (HttpRequest){.path = "/stream", .on_data = cancel_at_once});
    g_assert_cmpint(rig->status, ==, 404);
}

static void test_addresses(Rig *rig, const void *unused)
{
    (void)unused;
    const char *urls[] = {"", "localhost:8265", "file:///x", "http://"};
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(http_client_new(rig->loop, &(HttpService){.url = urls[i]}, &error));
        g_assert_error(error, BESOM_ERROR, ERROR_MISTAKE);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    g_test_add("/http/body-and-token", Rig, NULL, set_up, test_body_and_token, tear_down);
    g_test_add("/http/no-redirect", Rig, NULL, set_up, test_no_redirect, tear_down);
    g_test_add("/http/cap", Rig, NULL, set_up, test_cap, tear_down);
    g_test_add("/http/timeout", Rig, NULL, set_up, test_timeout, tear_down);
    g_test_add("/http/stream", Rig, NULL, set_up, test_stream, tear_down);
    g_test_add("/http/cancel", Rig, NULL, set_up, test_cancel, tear_down);
    g_test_add("/http/addresses", Rig, NULL, set_up, test_addresses, tear_down);
    return g_test_run();
}
