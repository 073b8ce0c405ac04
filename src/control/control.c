#include "control/control.h"

#include "base/clock.h"
#include "base/fields.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { REQUEST_BYTES_MAX = 65536, CALLERS_MAX = 32, PATIENCE_S = 20, RETRY_US = 20000 };
/* A tuner is known to be alive a moment before it listens. */
static const double STARTING_S = 3;

struct Control {
    struct evconnlistener *listener;
    ControlHandler *handler;
    void *data;
    GPtrArray *callers;
};

typedef struct {
    Control *control;
    struct bufferevent *stream;
    json_t *reply; /* while it is held */
    guint64 ticket;
} Caller;

static socklen_t address_of(const char *token, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        g_snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "besom-control-%s", token);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static int append_cb(const char *bytes, size_t size, void *buffer)
{
    return evbuffer_add(buffer, bytes, size);
}

static void send_reply(Caller *caller)
{
    json_dump_callback(caller->reply, append_cb, bufferevent_get_output(caller->stream), 0);
    g_clear_pointer(&caller->reply, json_decref);
}

static void caller_free(Caller *caller)
{
    if (caller->reply)
        send_reply(caller);
    /* The loop may be over, so what is unsent gets one last try here. */
    struct evbuffer *unsent = bufferevent_get_output(caller->stream);
    send(bufferevent_getfd(caller->stream), evbuffer_pullup(unsent, -1),
         evbuffer_get_length(unsent), MSG_DONTWAIT | MSG_NOSIGNAL);
    bufferevent_free(caller->stream);
    g_free(caller);
}

static void done_cb(struct bufferevent *stream G_GNUC_UNUSED, void *data)
{
    g_ptr_array_remove_fast(((Caller *)data)->control->callers, data);
}

static void trouble_cb(struct bufferevent *stream, short what G_GNUC_UNUSED, void *data)
{
    done_cb(stream, data);
}

static json_t *refusal(ErrorCode code, const char *message)
{
    return json_pack("{so si}", "error", field_valid_text(message), "status", code);
}

static void readable_cb(struct bufferevent *stream, void *data)
{
    Caller *caller = data;
    struct evbuffer *input = bufferevent_get_input(stream);
    g_autofree char *line = evbuffer_readln(input, NULL, EVBUFFER_EOL_LF);
    if (!line && evbuffer_get_length(input) < REQUEST_BYTES_MAX)
        return;
    bufferevent_disable(stream, EV_READ);
    json_auto_t *request = line ? json_loads(line, 0, NULL) : NULL;
    g_autoptr(GError) error = NULL;
    caller->reply =
        caller->control->handler(caller->control->data, request, &caller->ticket, &error);
    if (error)
        caller->reply = refusal(error->code, error->message);
    if (!caller->ticket)
        send_reply(caller);
}

static void accept_cb(struct evconnlistener *listener, evutil_socket_t fd,
                      struct sockaddr *address G_GNUC_UNUSED, int length G_GNUC_UNUSED, void *data)
{
    Control *control = data;
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    if ((peer.uid != geteuid() && peer.uid != 0) || control->callers->len >= CALLERS_MAX) {
        close(fd);
        return;
    }
    Caller *caller = g_new(Caller, 1);
    *caller = (Caller){
        .control = control,
        .stream =
            bufferevent_socket_new(evconnlistener_get_base(listener), fd, BEV_OPT_CLOSE_ON_FREE),
    };
    g_ptr_array_add(control->callers, caller);
    struct timeval patience = {.tv_sec = PATIENCE_S};
    bufferevent_setcb(caller->stream, readable_cb, done_cb, trouble_cb, caller);
    bufferevent_set_timeouts(caller->stream, &patience, &patience);
    bufferevent_enable(caller->stream, EV_READ);
}

Control *control_listen(struct event_base *loop, const char *token, ControlHandler *handler,
                        void *data, GError **error)
{
    struct sockaddr_un address;
    socklen_t length = address_of(token, &address);
    Control *control = g_new(Control, 1);
    *control = (Control){
        .handler = handler,
        .data = data,
        .callers = g_ptr_array_new_with_free_func((GDestroyNotify)caller_free),
        .listener = evconnlistener_new_bind(loop, accept_cb, control,
                                            LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, -1,
                                            (struct sockaddr *)&address, (int)length),
    };
    if (!control->listener) {
        error_set_errno(error, "cannot listen for commands");
        g_clear_pointer(&control, control_free);
    }
    return control;
}

void control_free(Control *control)
{
    if (!control)
        return;
    g_clear_pointer(&control->listener, evconnlistener_free);
    g_ptr_array_unref(control->callers);
    g_free(control);
}

void control_release(Control *control, guint64 ticket, const GError *trouble)
{
    for (guint i = 0; i < control->callers->len; i++) {
        Caller *caller = control->callers->pdata[i];
        if (caller->reply && caller->ticket > ticket && trouble) {
            g_autofree char *message = g_strconcat(
                "the change is in force, but a resume may not find it: ", trouble->message, NULL);
            json_decref(caller->reply);
            caller->reply = refusal(ERROR_FAILED, message);
        }
        if (caller->reply && (caller->ticket <= ticket || trouble))
            send_reply(caller);
    }
}

static bool connect_to(int fd, const Driver *driver, GError **error)
{
    struct sockaddr_un address;
    socklen_t length = address_of(driver->token, &address);
    struct timeval patience = {.tv_sec = PATIENCE_S};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    double until_s = clock_steady_s() + (driver->is_here ? STARTING_S : 0);
    while (connect(fd, (struct sockaddr *)&address, length) != 0) {
        if (clock_steady_s() >= until_s)
            return fail(error, ERROR_FAILED,
                        "its tuner, process %d on %s, cannot be reached from here; give the "
                        "command where that runs",
                        driver->pid, driver->host);
        g_usleep(RETRY_US);
    }
    struct ucred tuner = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &tuner, &(socklen_t){sizeof tuner});
    return tuner.uid == geteuid() || geteuid() == 0 ||
           fail(error, ERROR_MISTAKE, "only its owner (user %u) can do that", tuner.uid);
}

static json_t *exchange(int fd, const Driver *driver, const json_t *request, GError **error)
{
    g_autofree char *text = json_dumps(request, 0);
    g_autofree char *line = g_strconcat(text ? text : "", "\n", NULL);
    if (strlen(line) > REQUEST_BYTES_MAX) {
        error_set(error, ERROR_MISTAKE, "a request to a tuner may have %d kB; give shorter values",
                  REQUEST_BYTES_MAX / 1000);
        return NULL;
    }
    g_autoptr(GString) answer = g_string_new(NULL);
    char bytes[4096];
    ssize_t size = send(fd, line, strlen(line), MSG_NOSIGNAL);
    while (size > 0 && (size = recv(fd, bytes, sizeof bytes, 0)) > 0)
        g_string_append_len(answer, bytes, size);

    json_auto_t *reply = json_loads(answer->str, 0, NULL);
    const char *message = json_string_value(json_object_get(reply, "error"));
    if (!reply)
        error_set(error, ERROR_FAILED, "its tuner, process %d, did not answer%s", driver->pid,
                  size < 0 && errno == EAGAIN ? "; is it suspended?" : "");
    else if (message)
        error_set(error, json_integer_value(json_object_get(reply, "status")), "%s", message);
    return message ? NULL : json_incref(reply);
}

json_t *control_call(const Driver *driver, json_t *request, GError **error)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    json_t *reply = connect_to(fd, driver, error) ? exchange(fd, driver, request, error) : NULL;
    close(fd);
    json_decref(request);
    return reply;
}
