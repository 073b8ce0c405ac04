#include "control/request_form.h"

#include "base/error.h"
#include "base/fields.h"
#include "base/number.h"
#include "base/text.h"

#include <string.h>

typedef enum { TYPE_TEXT, TYPE_BOOL, TYPE_TRIAL, TYPE_SETTINGS, TYPE_PARAMS } FieldType;

static const char *const type_names[] = {
    [TYPE_TEXT] = "text",
    [TYPE_BOOL] = "true or false",
    [TYPE_TRIAL] = "a whole number from 1",
    [TYPE_SETTINGS] = "an object with one or more numbers or texts",
    [TYPE_PARAMS] = "an object with no list or object in it",
};

typedef struct {
    const char *name;
    FieldType type;
    bool is_needed;
} Field;

enum { FIELDS_MAX = 2 };

typedef struct {
    const char *name;
    Field fields[FIELDS_MAX + 1];
} Form;

static const Form forms[REQUEST_UNKNOWN] = {
    [REQUEST_CAPACITY] = {"capacity", {{0}}},
    [REQUEST_GPUS] = {"gpus", {{"gpus", TYPE_TEXT, false}}},
    [REQUEST_ADD] = {"add", {{"gpus", TYPE_TEXT, true}}},
    [REQUEST_DRAIN] = {"drain", {{"gpus", TYPE_TEXT, true}, {"now", TYPE_BOOL, false}}},
    [REQUEST_SET] = {"set", {{"settings", TYPE_SETTINGS, true}}},
    [REQUEST_STOP] = {"stop", {{"trial", TYPE_TRIAL, false}}},
    [REQUEST_RERUN] = {"rerun", {{"trial", TYPE_TRIAL, false}}},
    [REQUEST_QUEUE] = {"queue", {{"params", TYPE_PARAMS, true}}},
};

static bool has_type(json_t *value, FieldType type)
{
    if (type == TYPE_TEXT)
        return json_is_string(value);
    if (type == TYPE_BOOL)
        return json_is_boolean(value);
    if (type == TYPE_TRIAL)
        return json_integer_value(value) >= 1 && json_integer_value(value) <= G_MAXUINT;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const json_t *item = json_object_iter_value(at);
        if (type == TYPE_PARAMS ? json_is_array(item) || json_is_object(item)
                                : !json_is_string(item) && !json_is_number(item))
            return false;
    }
    return json_is_object(value) && (type == TYPE_PARAMS || json_object_size(value) > 0);
}

static bool check_fields(const Form *form, json_t *request, GError **error)
{
    for (void *at = json_object_iter(request); at; at = json_object_iter_next(request, at)) {
        const char *key = json_object_iter_key(at);
        const Field *known = form->fields;
        while (known->name && strcmp(known->name, key) != 0)
            known++;
        if (!known->name && strcmp(key, "do") != 0)
            return fail(error, ERROR_MISTAKE, "%s takes no '%s'; leave it out", form->name, key);
    }
    for (const Field *known = form->fields; known->name; known++) {
        json_t *value = json_object_get(request, known->name);
        if (value ? !has_type(value, known->type) : known->is_needed)
            return fail(error, ERROR_MISTAKE, "%s needs '%s' to be %s", form->name, known->name,
                        type_names[known->type]);
    }
    return true;
}

static char *flag_of(const char *key)
{
    return g_strdelimit(g_strdup(key), "_", '-');
}

static bool check_changeable(const char *key, GError **error)
{
    g_autofree char *flag = flag_of(key);
    if (g_strv_contains(spec_changeable_flags(), flag))
        return true;
    g_autofree char *advice = g_strdelimit(text_advice(flag, spec_changeable_flags()), "-", '_');
    return fail(error, ERROR_MISTAKE, "'%s' cannot be set during a run%s", key, advice);
}

RequestKind request_kind(const json_t *request)
{
    RequestKind kind = 0;
    while (kind < REQUEST_UNKNOWN && !field_is(request, "do", forms[kind].name))
        kind++;
    return kind;
}

bool request_check(const json_t *request, GError **error)
{
    RequestKind kind = request_kind(request);
    if (kind == REQUEST_UNKNOWN)
        return fail(error, ERROR_MISTAKE,
                    "its tuner does not know this request; is it an older besom?");
    if (!check_fields(&forms[kind], (json_t *)request, error))
        return false;
    json_t *settings = json_object_get(request, "settings");
    for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at))
        if (!check_changeable(json_object_iter_key(at), error))
            return false;
    return true;
}

static char *as_typed(const json_t *value)
{
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    if (json_is_integer(value))
        return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_real(value))
        return g_strdup(number_exact(json_real_value(value)).text);
    return g_strdup(json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
}

static void setting_clear(void *data)
{
    const SpecSetting *setting = data;
    g_free((char *)setting->flag);
    g_free((char *)setting->value);
}

static GArray *list_pairs(json_t *given, char *(*name_of)(const char *key))
{
    GArray *settings = g_array_new(FALSE, FALSE, sizeof(SpecSetting));
    g_array_set_clear_func(settings, setting_clear);
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at)) {
        SpecSetting setting = {name_of(json_object_iter_key(at)),
                               as_typed(json_object_iter_value(at))};
        g_array_append_val(settings, setting);
    }
    return settings;
}

GArray *request_settings(const json_t *request)
{
    return list_pairs(field(request, "settings"), flag_of);
}

GArray *request_params(const json_t *request)
{
    return list_pairs(field(request, "params"), g_strdup);
}
