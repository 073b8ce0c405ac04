#include "aws_rig.h"

#include "base/fields.h"
#include "base/text.h"
#include "base/tree.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <netinet/in.h>
#include <signal.h>

typedef struct {
    int status;
    const char *header, *value;
    char body[];
} Line;

static void seen_free(void *data)
{
    Seen *seen = data;
    g_free(seen->path);
    g_free(seen->body);
    json_decref(seen->headers);
    g_free(seen);
}

static void record(Rig *rig, struct evhttp_request *request)
{
    struct evbuffer *in = evhttp_request_get_input_buffer(request);
    size_t size = evbuffer_get_length(in);
    Seen *seen = g_new(Seen, 1);
    *seen = (Seen){evhttp_request_get_command(request) == EVHTTP_REQ_PUT,
                   g_strdup(evhttp_request_get_uri(request)),
                   g_strndup((char *)evbuffer_pullup(in, -1), size), json_object()};
    for (struct evkeyval *header = evhttp_request_get_input_headers(request)->tqh_first; header;
         header = header->next.tqe_next) {
        g_autofree char *name = g_ascii_strdown(header->key, -1);
        json_object_set_new(seen->headers, name, json_string(header->value));
    }
    g_ptr_array_add(rig->seen, seen);
}

static void reply(Rig *rig, struct evhttp_request *request)
{
    g_autofree Line *line = g_queue_pop_head(&rig->script);
    if (line && line->status == HANG_UP) {
        struct evhttp_connection *connection = evhttp_request_get_connection(request);
        shutdown(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)), SHUT_RDWR);
    }
    if (line && line->header)
        evhttp_add_header(evhttp_request_get_output_headers(request), line->header, line->value);
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s", line ? line->body : "{}");
    evhttp_send_reply(request, line && line->status ? line->status : 200, "Reply", NULL);
}

static void serve(struct evhttp_request *request, void *data)
{
    Rig *rig = data;
    record(rig, request);
    if (rig->is_holding)
        g_queue_push_tail(&rig->held, request);
    else
        reply(rig, request);
}

void rig_release(Rig *rig)
{
    rig->is_holding = false;
    while (rig->held.length)
        reply(rig, g_queue_pop_head(&rig->held));
}

static void set_environment(const Rig *rig)
{
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "AWS_"))
            g_unsetenv(*name);
    g_autofree char *path = g_strconcat(rig->home, "/bin:/usr/bin:/bin", NULL);
    g_setenv("PATH", path, TRUE);
    g_setenv("HOME", rig->home, TRUE);
    g_setenv("AWS_ENDPOINT_URL", rig->url, TRUE);
    g_setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", rig->url, TRUE);
    g_setenv("AWS_REGION", "us-west-2", TRUE);
    g_setenv("AWS_ACCESS_KEY_ID", "ENV", TRUE);
    g_setenv("AWS_SECRET_ACCESS_KEY", "the-secret", TRUE);
}

static void run_test(const void *test)
{
    Rig rig = {
        .loop = event_base_new(),
        .home = g_dir_make_tmp("besom-aws-XXXXXX", NULL),
        .seen = g_ptr_array_new_with_free_func(seen_free),
    };
    rig.server = evhttp_new(rig.loop);
    evhttp_set_gencb(rig.server, serve, &rig);
    int fd = evhttp_bound_socket_get_fd(evhttp_bind_socket_with_handle(rig.server, "127.0.0.1", 0));
    struct sockaddr_in address = {0};
    g_assert_cmpint(getsockname(fd, &address, &(socklen_t){sizeof address}), ==, 0);
    rig.url = g_strdup_printf("http://127.0.0.1:%d", ntohs(address.sin_port));
    set_environment(&rig);

    ((void (*)(Rig *))test)(&rig);

    g_assert_cmpuint(rig.script.length, ==, 0);
    rig_release(&rig);
    aws_free(rig.aws);
    evhttp_free(rig.server);
    event_base_free(rig.loop);
    g_assert_true(tree_remove(rig.home, NULL));
    g_ptr_array_unref(rig.seen);
    json_decref(rig.json);
    char *texts[] = {rig.home, rig.url, rig.code, rig.message, rig.trouble};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}

void rig_add(const char *path, void (*test)(Rig *rig))
{
    g_test_add_data_func(path, (const void *)test, run_test);
}

int rig_run(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
    return g_test_run();
}

void rig_script_header(Rig *rig, int status, const char *header, const char *value,
                       const char *body)
{
    size_t size = strlen(body) + 1;
    Line *line = g_malloc(sizeof *line + size);
    *line = (Line){status, header, value};
    memcpy(line->body, body, size);
    g_queue_push_tail(&rig->script, line);
}

void rig_script(Rig *rig, int status, const char *body)
{
    rig_script_header(rig, status, NULL, NULL, body);
}

void rig_script_error(Rig *rig, int status, const char *code, const char *message)
{
    g_autofree char *body =
        g_strdup_printf("{\"__type\": \"%s\", \"message\": \"%s\"}", code, message);
    rig_script(rig, status, body);
}

void rig_write(Rig *rig, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(rig->home, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    g_assert_true(
        g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0700, NULL));
}

char *rig_read(Rig *rig, const char *name)
{
    g_autofree char *path = g_build_filename(rig->home, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

void rig_connect(Rig *rig, AwsSettings settings)
{
    g_autoptr(GError) error = NULL;
    aws_free(rig->aws);
    rig->aws = aws_new(rig->loop, &settings, &error);
    g_assert_no_error(error);
}

Aws *rig_aws(Rig *rig)
{
    if (!rig->aws)
        rig_connect(rig, (AwsSettings){0});
    return rig->aws;
}

void rig_note(void *data, const AwsReply *reply)
{
    Rig *rig = data;
    rig->answers++;
    rig->verdict = reply->verdict;
    text_set(&rig->code, reply->code);
    text_set(&rig->message, reply->message);
    text_set(&rig->trouble, reply->trouble);
    json_decref(rig->json);
    rig->json = json_incref(reply->json);
    g_assert_true(reply->verdict == AWS_OK ? !reply->trouble : reply->trouble && !*reply->body);
}

AwsVerdict rig_wait(Rig *rig)
{
    g_assert_nonnull(rig->call);
    RUN_UNTIL(rig, !rig->call);
    return rig->verdict;
}

AwsVerdict rig_ask(Rig *rig)
{
    aws_ask(rig_aws(rig), &rig->call, AWS_SAGEMAKER, "CreateTrainingJob", json_object(), rig_note,
            rig);
    return rig_wait(rig);
}

const Seen *rig_seen(const Rig *rig, int index)
{
    guint at = index < 0 ? rig->seen->len + index : (guint)index;
    g_assert_cmpuint(at, <, rig->seen->len);
    return rig->seen->pdata[at];
}

const char *rig_header(const Rig *rig, int index, const char *name)
{
    return field_text_or(rig_seen(rig, index)->headers, name, "");
}
