#include "base/fields.h"

#include <math.h>
#include <string.h>

json_t *field(const json_t *object, const char *path)
{
    size_t size = strcspn(path, ".");
    if (!path[size])
        return json_object_get(object, path);
    g_autofree char *key = g_strndup(path, size);
    return field(json_object_get(object, key), path + size + 1);
}

const char *field_text_or(const json_t *object, const char *path, const char *otherwise)
{
    const char *text = json_string_value(field(object, path));
    return text && *text ? text : otherwise;
}

const char *field_text(const json_t *object, const char *path)
{
    return field_text_or(object, path, NULL);
}

bool field_is(const json_t *object, const char *path, const char *text)
{
    return g_strcmp0(field_text(object, path), text) == 0;
}

json_t *field_find(const json_t *list, const char *key, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (field_is(json_array_get(list, i), key, text))
            return json_array_get(list, i);
    return NULL;
}

json_t *field_map(json_t *object, const char *key)
{
    if (!json_is_object(json_object_get(object, key)))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

json_t *field_list(json_t *object, const char *key)
{
    if (!json_is_array(json_object_get(object, key)))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

json_t *field_valid_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

json_t *field_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

GBytes *field_to_bytes(const json_t *json)
{
    char *text = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15));
    return g_bytes_new_with_free_func(text, strlen(text), free, text);
}
