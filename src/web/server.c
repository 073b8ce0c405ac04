#include "web/server.h"

#include "base/descriptors.h"
#include "web/document.h"
#include "web/guard.h"
#include "web/router.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

extern const char openapi_yaml[];

enum { BODY_BYTES_MAX = 60 << 10, HEADER_BYTES_MAX = 32 << 10, IDLE_S_MAX = 30 };
enum { UNREAD_BYTES_MAX = 2 * (HEADER_BYTES_MAX + BODY_BYTES_MAX) };
/* Pages get this long to hear how the run ended. */
static const struct timeval FAREWELL = {.tv_sec = 1, .tv_usec = 500000};
static const struct timeval ACCEPT_PAUSE = {.tv_usec = 100000};

struct Server {
    const Doorway *doorway;
    struct event_base *loop;
    struct evhttp *http;
    Router *router;
    GBytes *document;
};

/* The page and the API's description hold no secret, and a browser cannot send a token for them. */
static bool send_file(const Server *server, struct evhttp_request *request)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    if (evhttp_request_get_command(request) != EVHTTP_REQ_GET)
        return false;
    if (g_strcmp0(path, "/") == 0)
        request_reply(request, HTTP_OK, "text/html; charset=utf-8", g_bytes_ref(server->document));
    else if (g_strcmp0(path, "/api/openapi.yaml") == 0)
        request_reply(request, HTTP_OK, "application/yaml",
                      g_bytes_new_static(openapi_yaml, strlen(openapi_yaml)));
    else
        return false;
    return true;
}

static void request_cb(struct evhttp_request *request, void *data)
{
    const Server *server = data;
    g_autoptr(GError) refusal = NULL;
    bool is_own_site = guard_check_site(request, server->doorway, &refusal);
    if (is_own_site && send_file(server, request))
        return;
    Exchange *exchange = exchange_new(request);
    if (is_own_site && guard_check_token(request, server->doorway->token, &refusal)) {
        router_answer(server->router, exchange);
        return;
    }
    exchange_refuse(exchange, is_own_site ? HTTP_UNAUTHORIZED : HTTP_FORBIDDEN, "%s",
                    refusal->message);
    exchange_finish(exchange);
}

static void accept_again_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    evconnlistener_enable(data);
}

/* Out of descriptors, the listener would be ready again at once. */
static void accept_failed_cb(struct evconnlistener *listener, void *data G_GNUC_UNUSED)
{
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, accept_again_cb, listener,
                    &ACCEPT_PAUSE);
}

/* libevent serves signals to one loop only, and outpost/ runs loops of its own that need them. */
static int signal_fd;
static volatile sig_atomic_t last_signal;

static void on_signal(int number)
{
    last_signal = number;
    if (write(signal_fd, &(eventfd_t){1}, sizeof(eventfd_t)) < 0)
        _exit(128 + number);
}

static void signalled_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *loop)
{
    event_base_loopbreak(loop);
}

static void bereft_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    event_base_loopexit(data, &FAREWELL);
}

static void input_cb(struct evbuffer *input, const struct evbuffer_cb_info *change, void *stream)
{
    if (change->n_added == 0 || evbuffer_get_length(input) <= UNREAD_BYTES_MAX)
        return;
    /* Without a reset, a client that is blocked in sending would not hear of it. */
    int fd = bufferevent_getfd(stream);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    shutdown(fd, SHUT_RDWR);
}

/* evhttp's limits miss what comes while it writes a reply, and the line with a chunk's size. A
 * watermark would not do: at one, libevent calls a reader that takes nothing over and over. */
static struct bufferevent *new_stream_cb(struct event_base *loop, void *data G_GNUC_UNUSED)
{
    struct bufferevent *stream = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
    if (stream)
        evbuffer_add_cb(bufferevent_get_input(stream), input_cb, stream);
    return stream;
}

static bool start_http(Server *server, GError **error)
{
    server->http = evhttp_new(server->loop);
    evhttp_set_max_body_size(server->http, BODY_BYTES_MAX);
    evhttp_set_max_headers_size(server->http, HEADER_BYTES_MAX);
    evhttp_set_timeout(server->http, IDLE_S_MAX);
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT |
                                                 EVHTTP_REQ_DELETE | EVHTTP_REQ_OPTIONS);
    evhttp_set_bevcb(server->http, new_stream_cb, NULL);
    evhttp_set_gencb(server->http, request_cb, server);
    struct evhttp_bound_socket *bound =
        evhttp_accept_socket_with_handle(server->http, server->doorway->fd);
    if (bound)
        evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), accept_failed_cb);
    return bound || fail_errno(error, "cannot serve %s", server->doorway->url);
}

Server *server_open(const Doorway *doorway, GError **error)
{
    static Server server; /* threads may be at work for it until the process ends */
    /* An idle client costs just a descriptor, so with all of them few can crowd out others. */
    descriptors_allow(G_MAXUINT);
    server = (Server){doorway, event_base_new(), .document = document_make(NULL)};
    if (!(server.router = router_new(server.loop, error)) || !start_http(&server, error))
        return NULL;
    signal_fd = eventfd(0, EFD_CLOEXEC);
    event_base_once(server.loop, signal_fd, EV_READ, signalled_cb, server.loop, NULL);
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    return &server;
}

int server_run(Server *server, int lifeline_fd)
{
    signal(SIGPIPE, SIG_IGN);
    if (lifeline_fd >= 0)
        event_base_once(server->loop, lifeline_fd, EV_READ, bereft_cb, server->loop, NULL);
    event_base_dispatch(server->loop);
    return last_signal;
}
