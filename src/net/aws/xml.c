#include "net/aws/xml.h"

#include "base/fields.h"

enum { DEPTH_MAX = 32 };

typedef struct {
    json_t *open[DEPTH_MAX + 1]; /* the first is the document */
    int depth;
    GString *text;
} Reader;

static void on_start(GMarkupParseContext *context G_GNUC_UNUSED, const char *name G_GNUC_UNUSED,
                     const char **attributes G_GNUC_UNUSED, const char **values G_GNUC_UNUSED,
                     void *data, GError **error)
{
    Reader *reader = data;
    if (reader->depth == DEPTH_MAX)
        g_set_error_literal(error, G_MARKUP_ERROR, G_MARKUP_ERROR_INVALID_CONTENT, "too deep");
    else
        reader->open[++reader->depth] = json_object();
    g_string_truncate(reader->text, 0);
}

static void on_end(GMarkupParseContext *context G_GNUC_UNUSED, const char *name, void *data,
                   GError **error G_GNUC_UNUSED)
{
    Reader *reader = data;
    json_t *element = reader->open[reader->depth--];
    if (json_object_size(element) == 0) {
        json_decref(element);
        element = field_valid_text(reader->text->str);
    }
    json_array_append_new(field_list(reader->open[reader->depth], name), element);
}

static void on_text(GMarkupParseContext *context G_GNUC_UNUSED, const char *text, gsize size,
                    void *data, GError **error G_GNUC_UNUSED)
{
    Reader *reader = data;
    g_string_append_len(reader->text, text, (gssize)size);
}

json_t *xml_read(const char *text, size_t size)
{
    static const GMarkupParser parser = {
        .start_element = on_start, .end_element = on_end, .text = on_text};
    Reader reader = {.open = {json_object()}, .text = g_string_new(NULL)};
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, &reader, NULL);
    json_t *root = NULL;
    if (g_markup_parse_context_parse(context, text, (gssize)size, NULL) &&
        g_markup_parse_context_end_parse(context, NULL))
        root = json_incref(
            json_array_get(json_object_iter_value(json_object_iter(reader.open[0])), 0));
    for (int i = 0; i <= reader.depth; i++)
        json_decref(reader.open[i]);
    g_string_free(reader.text, TRUE);
    return root;
}

json_t *xml_child(const json_t *element, const char *name)
{
    return json_array_get(json_object_get(element, name), 0);
}

const char *xml_text(const json_t *element, const char *name)
{
    const char *text = json_string_value(xml_child(element, name));
    return text && *text ? text : NULL;
}

json_t *xml_items(const json_t *element, const char *name)
{
    return json_object_get(xml_child(element, name), "item");
}

bool xml_is(const json_t *element, const char *name, const char *text)
{
    return text && g_strcmp0(xml_text(element, name), text) == 0;
}
