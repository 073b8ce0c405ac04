#include "web/exchange.h"

#include "base/json.h"

#include <event2/buffer.h>

Exchange *exchange_new(struct evhttp_request *request)
{
    Exchange *exchange = g_new(Exchange, 1);
    *exchange = (Exchange){.request = request, .reply = g_string_new(NULL)};
    return exchange;
}

void exchange_finish(Exchange *exchange)
{
    int status = HTTP_OK;
    if (exchange->error) {
        bool is_mistake =
            exchange->error->domain == BESOM_ERROR && exchange->error->code != ERROR_FAILED;
        status = exchange->status ? exchange->status : is_mistake ? HTTP_BADREQUEST : HTTP_INTERNAL;
        g_string_assign(exchange->reply, "{");
        json_put_text_at(exchange->reply, "error", exchange->error->message);
        g_string_append_c(exchange->reply, '}');
    }
    g_string_append_c(exchange->reply, '\n');
    request_reply(exchange->request, status, "application/json",
                  g_string_free_to_bytes(exchange->reply));
    g_clear_pointer(&exchange->query, g_hash_table_unref);
    g_clear_error(&exchange->error);
    json_decref(exchange->body);
    g_free(exchange->folder);
    g_free(exchange);
}

bool exchange_refuse(Exchange *exchange, int status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    exchange->error = g_error_new_valist(BESOM_ERROR, ERROR_MISTAKE, format, args);
    va_end(args);
    exchange->status = status;
    return false;
}

const char *exchange_text(const Exchange *exchange, const char *key)
{
    return g_hash_table_lookup(exchange->query, key);
}

bool exchange_number(Exchange *exchange, const char *key, guint64 least, guint64 most,
                     guint64 *value)
{
    const char *text = exchange_text(exchange, key);
    return !text || g_ascii_string_to_unsigned(text, 10, least, most, value, NULL) ||
           exchange_refuse(exchange, HTTP_BADREQUEST,
                           "%s: expected a whole number from %" G_GUINT64_FORMAT
                           " to %" G_GUINT64_FORMAT ", but got '%.40s'",
                           key, least, most, text);
}

static void release_cb(const void *bytes G_GNUC_UNUSED, size_t size G_GNUC_UNUSED, void *body)
{
    g_bytes_unref(body);
}

void request_reply(struct evhttp_request *request, int status, const char *type, GBytes *body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "X-Frame-Options", "DENY");
    evhttp_add_header(headers, "Cross-Origin-Resource-Policy", "same-origin");
    if (status == HTTP_UNAUTHORIZED)
        evhttp_add_header(headers, "WWW-Authenticate", "Bearer");
    evbuffer_add_reference(evhttp_request_get_output_buffer(request), g_bytes_get_data(body, NULL),
                           g_bytes_get_size(body), release_cb, body);
    evhttp_send_reply(request, status, status == HTTP_OK ? "OK" : NULL, NULL);
}

const char *request_header(struct evhttp_request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request), name);
}
