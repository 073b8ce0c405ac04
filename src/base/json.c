#include "base/json.h"

#include "base/number.h"

#include <jansson.h>
#include <math.h>

static int append_cb(const char *bytes, size_t size, void *out)
{
    g_string_append_len(out, bytes, (gssize)size);
    return 0;
}

/* As nearly every key is, which spares it three allocations. */
static bool needs_no_escapes(const char *text)
{
    while (g_ascii_isprint(*text) && *text != '"' && *text != '\\')
        text++;
    return !*text;
}

void json_put_text(GString *out, const char *text)
{
    if (text && needs_no_escapes(text)) {
        g_string_append_c(out, '"');
        g_string_append(out, text);
        g_string_append_c(out, '"');
        return;
    }
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    json_t *value = valid ? json_string_nocheck(valid) : json_null();
    json_dump_callback(value, append_cb, out, JSON_ENCODE_ANY);
    json_decref(value);
}

void json_put_number(GString *out, double value)
{
    NumberText number = number_exact(value);
    g_string_append(out, isfinite(value) ? number.text : "null");
}

void json_put_key(GString *out, const char *key)
{
    if (out->str[out->len - 1] != '{')
        g_string_append(out, ", ");
    json_put_text(out, key);
    g_string_append(out, ": ");
}

void json_put_text_at(GString *out, const char *key, const char *text)
{
    json_put_key(out, key);
    json_put_text(out, text);
}

void json_put_number_at(GString *out, const char *key, double value)
{
    json_put_key(out, key);
    json_put_number(out, value);
}

void json_put_bool_at(GString *out, const char *key, bool value)
{
    json_put_key(out, key);
    g_string_append(out, value ? "true" : "false");
}

GString *json_next_item(GString *out)
{
    return out->str[out->len - 1] == '[' ? out : g_string_append(out, ", ");
}
