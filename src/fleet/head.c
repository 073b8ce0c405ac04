#include "fleet/head.h"

#include "base/clock.h"
#include "base/fields.h"
#include "fleet/scaler.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define TOKEN_NAME "token"

bool head_is_here(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *facts = g_build_filename(folder, HEAD_FACTS_NAME, NULL);
    return g_str_equal(name, HEAD_CLUSTER_NAME) && access(facts, F_OK) == 0;
}

static char *read_text(const Head *head, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(head->folder, name, NULL);
    char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        error_set_errno(error, "this is no head that `besom cluster up` has set up: cannot read %s",
                        path);
    return text;
}

/* Linked into place, so that of two at once the first one's stands. */
static bool make_token(const Head *head, GError **error)
{
    g_autofree char *path = g_build_filename(head->folder, TOKEN_NAME, NULL);
    g_autofree char *draft = g_strdup_printf("%s.%d", path, getpid());
    guchar bytes[32];
    if (access(path, F_OK) == 0)
        return true;
    bool is_made = getrandom(bytes, sizeof bytes, 0) == sizeof bytes;
    g_autofree char *token =
        is_made ? g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes, sizeof bytes) : NULL;
    is_made =
        (is_made &&
         g_file_set_contents_full(draft, token, -1, G_FILE_SET_CONTENTS_DURABLE, 0600, NULL) &&
         (link(draft, path) == 0 || errno == EEXIST)) ||
        fail_errno(error, "cannot write %s", path);
    unlink(draft);
    return is_made;
}

Head *head_open(const char *folder, GError **error)
{
    g_autoptr(Head) head = g_new0(Head, 1);
    head->folder = g_canonicalize_filename(folder, NULL);
    g_autofree char *facts = read_text(head, HEAD_FACTS_NAME, error);
    g_autofree char *text = facts ? read_text(head, HEAD_CLUSTER_NAME, error) : NULL;
    if (!text || !make_token(head, error) || !(head->token = read_text(head, TOKEN_NAME, error)) ||
        !(head->cluster = cluster_load(HEAD_CLUSTER_NAME, text, error)))
        return NULL;
    head->ray_token = head_return_key(head, "ray");
    head->facts = json_loads(facts, 0, NULL);
    head->supply = supply_new(head->cluster, head->facts);
    return g_steal_pointer(&head);
}

void head_free(Head *head)
{
    if (!head)
        return;
    supply_clear(&head->supply);
    json_decref(head->facts);
    cluster_free(head->cluster);
    g_free(head->token);
    g_free(head->ray_token);
    g_free(head->folder);
    g_free(head);
}

void head_hold(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, HEAD_HOLD_NAME, NULL);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    flock(fd, LOCK_SH);
    futimens(fd, NULL);
}

double head_unheld_s(const Head *head)
{
    g_autofree char *path = g_build_filename(head->folder, HEAD_HOLD_NAME, NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return INFINITY;
    struct stat status = {0};
    bool is_held = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    fstat(fd, &status);
    close(fd);
    return is_held ? 0 : fabs(clock_unix_s() - (double)status.st_mtime);
}

char *head_return_key(const Head *head, const char *id)
{
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)head->token,
                                     strlen(head->token), id, -1);
}

HttpClient *head_connect(const Head *head, struct event_base *loop, GError **error)
{
    g_autofree char *url = g_strdup_printf("http://127.0.0.1:%d", SCALER_PORT);
    HttpClient *client = http_client_new(loop, &(HttpService){.url = url}, error);
    if (client)
        http_client_identify(client, &(HttpIdentity){.token = head->token});
    return client;
}

HttpCall *head_send(HttpClient *client, json_t *request,
                    void (*on_reply)(void *, const HttpReply *), void *user)
{
    g_autoptr(GBytes) body = field_to_bytes(request);
    json_decref(request);
    return http_send(client, &(HttpRequest){"POST", "/ask", body, .timeout_s = 10,
                                            .on_reply = on_reply, .user = user});
}

typedef struct {
    struct event_base *loop;
    json_t *answer;
    GError **error;
} Asking;

static void answered_cb(void *data, const HttpReply *reply)
{
    Asking *asking = data;
    if (reply->status == 400)
        error_set(asking->error, ERROR_MISTAKE, "%s", reply->body);
    else if (!http_is_success(reply) || !(asking->answer = json_loads(reply->body, 0, NULL)))
        error_set(asking->error, ERROR_FAILED,
                  "the cluster's scaler does not answer (%s); `besom cluster up` starts it",
                  reply->trouble ? reply->trouble : "another program has its port");
    event_base_loopbreak(asking->loop);
}

json_t *scaler_ask(const char *folder, json_t *request, GError **error)
{
    json_auto_t *owned = request;
    g_autoptr(Head) head = head_open(folder, error);
    Asking asking = {event_base_new(), NULL, error};
    HttpClient *client = head ? head_connect(head, asking.loop, error) : NULL;
    if (client) {
        signal(SIGPIPE, SIG_IGN);
        head_send(client, json_incref(owned), answered_cb, &asking);
        event_base_dispatch(asking.loop);
    }
    http_client_free(client);
    event_base_free(asking.loop);
    return asking.answer;
}
