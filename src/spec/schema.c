#include "spec/schema.h"

#include "spec/as_json.h"
#include "spec/backend.h"
#include "spec/params.h"

extern const char shapes_yaml[];

static json_t *keywords_of(const char *const *words)
{
    json_t *list = json_array();
    for (; *words; words++)
        json_array_append_new(list, json_string(*words));
    return json_pack("{so}", "enum", list);
}

static json_t *schema_of(const Shape *shape, const char *help)
{
    g_assert(!!shape->form + !!shape->words + !!shape->most == 1);
    json_t *schema = shape->form ? json_pack("{ss+}", "$ref", "#/definitions/", shape->form)
                     : shape->words
                         ? keywords_of(shape->words)
                         : json_pack("{ss sI sI}", "type", "integer", "minimum",
                                     (json_int_t)shape->least, "maximum", (json_int_t)shape->most);
    if (shape->about || help)
        json_object_set_new(schema, "description", json_string(shape->about ? shape->about : help));
    return schema;
}

/* A map that takes only the keys that it is given. */
static json_t *new_map(void)
{
    return json_pack("{ss s{} sb}", "type", "object", "properties", "additionalProperties", false);
}

static json_t *put_member(json_t *map, const char *name, json_t *schema)
{
    json_object_set_new(json_object_get(map, "properties"), name, schema);
    return schema;
}

static json_t *map_of(const Member *members)
{
    json_t *map = new_map();
    for (; members->name; members++)
        put_member(map, members->name, schema_of(&members->shape, NULL));
    return map;
}

static json_t *long_form(void)
{
    json_t *map = map_of(params_long_form);
    json_t *kinds = json_array();
    for (guint i = 0; i < LONG_FORM_KINDS; i++)
        json_array_append_new(kinds, json_pack("{s[s]}", "required", params_long_form[i].name));
    json_object_set_new(map, "oneOf", kinds);
    return map;
}

/* A type, or a map whose type decides which options it takes. */
static json_t *backend(void)
{
    json_t *cases = json_array();
    for (BackendKind kind = 0; backend_kind_names[kind]; kind++) {
        g_autofree Member *options = backend_options(kind);
        json_t *map = map_of(options);
        put_member(map, "type", json_true());
        json_t *test =
            json_pack("{s{s{ss}}}", "properties", "type", "const", backend_kind_name(kind));
        if (kind != BACKEND_LOCAL)
            json_object_set_new(test, "required", json_pack("[s]", "type"));
        json_array_append_new(cases, json_pack("{so so}", "if", test, "then", map));
    }
    json_t *type = keywords_of(backend_kind_names);
    return json_pack("{s{ss} s{s{sO} so} so}", "if", "type", "object", "then", "properties", "type",
                     type, "allOf", cases, "else", type);
}

/* A section with a row of its own has its form among the definitions. */
static json_t *section_of(json_t *root, const char *name)
{
    json_t *defined = json_object_get(json_object_get(root, "definitions"), name);
    json_t *begun = json_object_get(json_object_get(root, "properties"), name);
    return defined ? defined : begun ? begun : put_member(root, name, new_map());
}

json_t *spec_schema(void)
{
    g_autofree char *shapes = yaml_as_json("shapes.yaml", shapes_yaml, NULL);
    json_t *definitions = json_loads(shapes, 0, NULL);
    g_assert(definitions);
    json_object_set_new(definitions, "long_form", long_form());
    json_object_set_new(definitions, "backend", backend());

    json_t *root = json_pack("{ss ss}", "$schema", "http://json-schema.org/draft-07/schema#",
                             "title", "A besom experiment");
    json_object_update_new(root, new_map());
    json_object_set_new(root, "definitions", definitions);
    for (const Key *key = keys; key->name; key++) {
        json_t *map = key->section ? section_of(root, key->section) : root;
        if (!json_object_get(json_object_get(map, "properties"), key->name))
            put_member(map, key->name, schema_of(&key->shape, key->flag.help));
    }
    return root;
}

const char *const *spec_flag_words(const char *flag)
{
    for (const Key *key = keys; key->name; key++)
        if (g_strcmp0(key->flag.name, flag) == 0)
            return key->lay == backend_lay_type ? backend_kind_names : key->shape.words;
    return NULL;
}
