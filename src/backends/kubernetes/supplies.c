#include "backends/kubernetes/supplies.h"

#include "backends/remote/code.h"
#include "base/fields.h"

#include <string.h>

/* A Secret holds at most 1 MiB, and all are kept in the cluster's small database. */
enum { PART_BYTES = 1000 << 10, CODE_BYTES_MAX = 16 << 20, UPLOAD_TIMEOUT_S = 120 };

struct Supplies {
    const char *prefix;
    Jobs *jobs;
    Api *api;
    char *stem; /* of the names, which differ from an earlier tuner's as the contents may */
    char *env_name;
    json_t *code_sources;
    json_t *unsent; /* Secrets */
    bool has_sent;
    ApiCall *call;
    SuppliesDone *done;
    void *data;
};

static void put_bytes(json_t *data, const char *key, const void *bytes, size_t size)
{
    g_autofree char *encoded = g_base64_encode(bytes, size);
    json_object_set_new(data, key, json_string(encoded));
}

/* Returns its `data`. */
static json_t *add_secret(Supplies *supplies, const char *name)
{
    json_t *secret = json_pack("{s{ss s{ss}} sb}", "metadata", "name", name, "labels",
                               EXPERIMENT_LABEL, supplies->prefix, "immutable", true);
    json_array_append_new(supplies->unsent, secret);
    return field_map(secret, "data");
}

static void add_env(Supplies *supplies, char **names)
{
    supplies->env_name = g_strconcat(supplies->stem, "-env", NULL);
    json_t *data = add_secret(supplies, supplies->env_name);
    for (; *names; names++)
        if (g_getenv(*names))
            put_bytes(data, *names, g_getenv(*names), strlen(g_getenv(*names)));
}

static void add_code(Supplies *supplies, GBytes *archive)
{
    gsize size = 0;
    const char *bytes = g_bytes_get_data(archive, &size);
    supplies->code_sources = json_array();
    for (size_t at = 0; at < size; at += PART_BYTES) {
        g_autofree char *key = g_strdup_printf("code-%02zu", at / PART_BYTES);
        g_autofree char *name = g_strdup_printf("%s-%s", supplies->stem, key);
        put_bytes(add_secret(supplies, name), key, bytes + at, MIN(size - at, PART_BYTES));
        json_array_append_new(supplies->code_sources, json_pack("{s{ss}}", "secret", "name", name));
    }
}

Supplies *supplies_new(const EngineSetup *setup, Api *api, GError **error)
{
    g_auto(Code) code = {0};
    if (!setup->only_cleans &&
        !code_pack(&code, setup->spec, setup->folder, CODE_TAR_GZ, CODE_BYTES_MAX, error))
        return NULL;
    Supplies *supplies = g_new(Supplies, 1);
    *supplies = (Supplies){
        .prefix = setup->prefix,
        .jobs = setup->jobs,
        .api = api,
        .stem = g_strdup_printf("%s-%08x", setup->prefix, g_random_int()),
        .unsent = json_array(),
    };
    if (code.remark)
        jobs_remark(setup->jobs, code.remark);
    if (code.archive)
        add_code(supplies, code.archive);
    if (setup->spec->backend.env && *setup->spec->backend.env)
        add_env(supplies, setup->spec->backend.env);
    return supplies;
}

void supplies_free(Supplies *supplies)
{
    if (!supplies)
        return;
    api_cancel(&supplies->call);
    json_decref(supplies->code_sources);
    json_decref(supplies->unsent);
    g_free(supplies->env_name);
    g_free(supplies->stem);
    g_free(supplies);
}

const char *supplies_env_name(const Supplies *supplies)
{
    return supplies->env_name;
}

json_t *supplies_code_sources(const Supplies *supplies)
{
    return supplies->code_sources;
}

bool supplies_are_there(const Supplies *supplies)
{
    return json_array_size(supplies->unsent) == 0;
}

static void uploaded_cb(void *data, const ApiReply *reply)
{
    Supplies *supplies = data;
    supplies->has_sent |= reply->status != 403;
    if (api_says_it_exists(reply))
        json_array_remove(supplies->unsent, 0);
    if (api_says_it_exists(reply) && !supplies_are_there(supplies))
        supplies_upload(supplies, supplies->done, supplies->data);
    else
        supplies->done(supplies->data, reply);
}

void supplies_upload(Supplies *supplies, SuppliesDone *done, void *data)
{
    supplies->done = done;
    supplies->data = data;
    if (!supplies->call)
        api_send(supplies->api, &supplies->call,
                 &(ApiRequest){"POST", "secrets", json_array_get(supplies->unsent, 0),
                               .on_reply = uploaded_cb, .data = supplies,
                               .timeout_s = UPLOAD_TIMEOUT_S});
}

/* Asking again would not help a user who may not, and most of those have made no Secret. */
static void removed_cb(void *data, const ApiReply *reply)
{
    const Supplies *supplies = data;
    if (reply->status == 403 && supplies->has_sent) {
        g_autofree char *remark = g_strdup_printf("the Secrets with the label " EXPERIMENT_LABEL
                                                  "=%s are left for you to delete: %s",
                                                  supplies->prefix, reply->trouble);
        jobs_remark(supplies->jobs, remark);
    }
    supplies->done(supplies->data, reply->status == 403 ? &(ApiReply){0} : reply);
}

void supplies_remove(Supplies *supplies, SuppliesDone *done, void *data)
{
    supplies->done = done;
    supplies->data = data;
    g_autofree char *path =
        g_strconcat("secrets?labelSelector=" EXPERIMENT_LABEL "%3D", supplies->prefix, NULL);
    api_send(supplies->api, &supplies->call,
             &(ApiRequest){"DELETE", path, .on_reply = removed_cb, .data = supplies});
}
