#include "backends/kubernetes/watch.h"

#include "base/fields.h"

#include <string.h>

enum { PAGE_ITEMS = 250, WATCH_S = 600, WATCH_SLACK_S = 30, EVENT_BYTES_MAX = 16 << 20 };

static bool take_event(Watch *watch)
{
    json_auto_t *event = json_loadb(watch->line->str, watch->line->len, 0, NULL);
    g_string_truncate(watch->line, 0);
    if (!event || field_is(event, "type", "ERROR"))
        return false;
    watch->on_object(watch->data, field(event, "object"), field_is(event, "type", "DELETED"));
    return true;
}

static void events_cb(void *data, const char *bytes, size_t size)
{
    Watch *watch = data;
    for (const char *end = bytes + size; bytes < end;) {
        const char *newline = memchr(bytes, '\n', end - bytes);
        const char *next = newline ? newline + 1 : end;
        g_string_append_len(watch->line, bytes, next - bytes);
        bytes = next;
        if (newline ? !take_event(watch) : watch->line->len > EVENT_BYTES_MAX) {
            api_cancel(&watch->following);
            return;
        }
    }
}

static void tell_if_forbidden(void *data, const ApiReply *reply)
{
    const Watch *watch = data;
    if (reply->status == 403)
        watch->on_forbidden(watch->data, reply->trouble);
}

static void follow(Watch *watch, const char *version)
{
    g_autofree char *escaped = g_uri_escape_string(version, NULL, FALSE);
    g_autofree char *path = g_strdup_printf("%swatch=1&timeoutSeconds=%d&resourceVersion=%s",
                                            watch->path, WATCH_S, escaped);
    watch->line = watch->line ? g_string_truncate(watch->line, 0) : g_string_new(NULL);
    api_send(watch->api, &watch->following,
             &(ApiRequest){.path = path,
                           .on_data = events_cb,
                           .on_reply = tell_if_forbidden,
                           .data = watch,
                           .timeout_s = WATCH_S + WATCH_SLACK_S});
}

static void ask_for_page(Watch *watch, const char *token);

static void page_cb(void *data, const ApiReply *reply)
{
    Watch *watch = data;
    const char *version = field_text(reply->body, "metadata.resourceVersion");
    if (reply->trouble || !version) {
        tell_if_forbidden(watch, reply);
        watch->on_listed(watch->data,
                         reply->trouble ? reply->trouble
                                        : "the kubeconfig's server does not answer as Kubernetes");
        return;
    }
    const json_t *items = field(reply->body, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        watch->on_object(watch->data, json_array_get(items, i), false);
    const char *token = field_text(reply->body, "metadata.continue");
    if (token) {
        ask_for_page(watch, token);
        return;
    }
    if (!watch->only_lists)
        follow(watch, version);
    watch->on_listed(watch->data, NULL);
}

static void ask_for_page(Watch *watch, const char *token)
{
    g_autofree char *escaped = g_uri_escape_string(token, NULL, FALSE);
    g_autofree char *path =
        g_strdup_printf("%slimit=%d&continue=%s", watch->path, PAGE_ITEMS, escaped);
    api_send(watch->api, &watch->listing,
             &(ApiRequest){.path = path, .on_reply = page_cb, .data = watch});
}

void watch_begin(Watch *watch)
{
    api_cancel(&watch->following);
    ask_for_page(watch, "");
}

void watch_clear(Watch *watch)
{
    api_cancel(&watch->listing);
    api_cancel(&watch->following);
    if (watch->line)
        g_string_free(watch->line, TRUE);
    g_free(watch->path);
}
