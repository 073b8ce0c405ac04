#include "backends/sagemaker/uploads.h"

#include "backends/remote/code.h"
#include "backends/sagemaker/aboard.h"
#include "backends/sagemaker/request.h"
#include "base/fields.h"
#include "base/text.h"

enum { CODE_BYTES_MAX = 500 << 20 };

typedef struct {
    char *uri;
    GBytes *content;
} Upload;

struct Uploads {
    Aws *aws;
    char *all_uri, *uri;
    GQueue unsent;
    GQueue unwanted; /* URIs; the first is being deleted */
    AwsCall *call, *deleting;
    bool is_removing;
    AwsDone *done;
    void *data;
};

GBytes *uploads_env_script(const Spec *spec)
{
    g_autoptr(GString) script = g_string_new(NULL);
    for (char **name = spec->backend.env; name && *name; name++) {
        g_autofree char *value = g_getenv(*name) ? g_shell_quote(g_getenv(*name)) : NULL;
        if (value)
            g_string_append_printf(script, "export %s=%s\n", *name, value);
    }
    return script->len ? g_string_free_to_bytes(g_steal_pointer(&script)) : NULL;
}

/* Takes over `content`, which may be NULL. */
static void add(Uploads *uploads, const char *name, GBytes *content)
{
    if (content)
        g_queue_push_tail(
            &uploads->unsent,
            g_memdup2(&(Upload){g_strconcat(uploads->uri, name, NULL), content}, sizeof(Upload)));
}

static void upload_free(void *data)
{
    Upload *upload = data;
    g_free(upload->uri);
    g_bytes_unref(upload->content);
    g_free(upload);
}

Uploads *uploads_new(const EngineSetup *setup, Aws *aws, GError **error)
{
    const Spec *spec = setup->spec;
    g_auto(Code) code = {0};
    const char *const *files = spec->backend.is_script_mode ? request_script_mode_files() : NULL;
    bool has_own = !setup->only_cleans && !aboard_is();
    if (has_own &&
        !code_pack_with(&code, spec, setup->folder, CODE_TAR_GZ, CODE_BYTES_MAX, files, error))
        return NULL;
    if (code.remark && setup->jobs)
        jobs_remark(setup->jobs, code.remark);
    else if (code.remark)
        g_printerr("besom: %s\n", code.remark);
    Uploads *uploads = g_new(Uploads, 1);
    /* An earlier tuner's jobs may have yet to fetch what it uploaded. */
    *uploads =
        (Uploads){aws, request_uri(spec, setup->prefix, UPLOADS_FOLDER),
                  .uri = request_uri(spec, setup->prefix, UPLOADS_FOLDER "%08x/", g_random_int())};
    add(uploads, REQUEST_CODE_NAME, g_steal_pointer(&code.archive));
    add(uploads, REQUEST_ENV_NAME, has_own ? uploads_env_script(spec) : NULL);
    if (uploads_are_sent(uploads))
        text_set(&uploads->uri, aboard_supplies_uri());
    return uploads;
}

void uploads_free(Uploads *uploads)
{
    aws_cancel(&uploads->call);
    aws_cancel(&uploads->deleting);
    g_queue_clear_full(&uploads->unsent, upload_free);
    g_queue_clear_full(&uploads->unwanted, g_free);
    g_free(uploads->all_uri);
    g_free(uploads->uri);
    g_free(uploads);
}

const char *uploads_uri(const Uploads *uploads)
{
    return uploads->uri;
}

bool uploads_are_sent(const Uploads *uploads)
{
    return uploads->unsent.length == 0;
}

static void sent_cb(void *data, const AwsReply *reply)
{
    Uploads *uploads = data;
    if (reply->verdict == AWS_OK)
        upload_free(g_queue_pop_head(&uploads->unsent));
    if (reply->verdict == AWS_OK && !uploads_are_sent(uploads))
        uploads_send(uploads, uploads->done, uploads->data);
    else
        uploads->done(uploads->data, reply);
}

void uploads_send(Uploads *uploads, AwsDone *done, void *data)
{
    const Upload *next = g_queue_peek_head(&uploads->unsent);
    uploads->done = done;
    uploads->data = data;
    s3_put(uploads->aws, &uploads->call, next->uri, next->content, sent_cb, uploads);
}

static void deleted_cb(void *data, const AwsReply *reply);

static void delete_next(Uploads *uploads, const AwsReply *last)
{
    if (last->verdict != AWS_OK)
        g_queue_clear_full(&uploads->unwanted, g_free);
    if (uploads->unwanted.head) {
        s3_delete(uploads->aws, &uploads->deleting, uploads->unwanted.head->data, deleted_cb,
                  uploads);
    } else if (uploads->is_removing) {
        uploads->is_removing = false;
        uploads->done(uploads->data, last);
    }
}

static void deleted_cb(void *data, const AwsReply *reply)
{
    Uploads *uploads = data;
    g_free(g_queue_pop_head(&uploads->unwanted));
    delete_next(uploads, reply);
}

void uploads_discard(Uploads *uploads, const char *uri)
{
    g_queue_push_tail(&uploads->unwanted, g_strdup(uri));
    if (!uploads->deleting)
        delete_next(uploads, &(AwsReply){.verdict = AWS_OK});
}

static void listed_cb(void *data, const AwsReply *reply)
{
    Uploads *uploads = data;
    aws_cancel(&uploads->deleting);
    g_queue_clear_full(&uploads->unwanted, g_free);
    for (size_t i = 0; i < json_array_size(reply->json); i++)
        g_queue_push_tail(&uploads->unwanted,
                          g_strdup(field_text(json_array_get(reply->json, i), "uri")));
    uploads->is_removing = true;
    delete_next(uploads, reply);
}

void uploads_remove(Uploads *uploads, AwsDone *done, void *data)
{
    uploads->done = done;
    uploads->data = data;
    aws_cancel(&uploads->call);
    s3_list(uploads->aws, &uploads->call, uploads->all_uri, listed_cb, uploads);
}
