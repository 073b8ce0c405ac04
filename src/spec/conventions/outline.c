#include "spec/conventions/outline.h"

#include "spec/syntax.h"

#include <string.h>
#include <yaml.h>

#define DEPTH_MAX 100

typedef struct {
    const char *source, *text;
    yaml_parser_t parser;
    yaml_event_t event;
    GHashTable *anchors; /* borrows its keys and values */
    GPtrArray *keys;     /* kept to the end, as they may define anchors */
    GError **error;
} Reader;

void outline_free(Outline *outline)
{
    if (!outline)
        return;
    g_ptr_array_unref(outline->items);
    g_free(outline->name);
    g_free(outline->anchor);
    g_free(outline);
}

static bool fail_here(Reader *reader, yaml_mark_t mark, const char *problem)
{
    place_error(reader->error, (Place){reader->source, mark.line + 1, mark.column + 1}, "%s",
                problem);
    return false;
}

static bool advance(Reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    syntax_error(&reader->parser, reader->source, reader->text, reader->error);
    return false;
}

static bool read_value(Reader *reader, Outline *value, guint depth);

static Outline *add_new(GPtrArray *owner)
{
    Outline *outline = g_new0(Outline, 1);
    outline->items = g_ptr_array_new_with_free_func((GDestroyNotify)outline_free);
    g_ptr_array_add(owner, outline);
    return outline;
}

static bool read_items(Reader *reader, Outline *parent, guint depth)
{
    const yaml_event_t *event = &reader->event;
    if (depth > DEPTH_MAX)
        return fail_here(reader, event->start_mark,
                         "nested more than " G_STRINGIFY(DEPTH_MAX) " deep, which is the limit");
    while (advance(reader)) {
        if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT) {
            parent->end = parent->is_flow ? event->end_mark.index : parent->end;
            return true;
        }
        Outline *item = add_new(parent->items);
        if (parent->kind == OUTLINE_LIST)
            item->name = g_strdup_printf("%u", parent->items->len - 1);
        else if (event->type == YAML_SCALAR_EVENT)
            item->name = g_strdup((char *)event->data.scalar.value);
        if (parent->kind == OUTLINE_MAP &&
            !(read_value(reader, add_new(reader->keys), depth + 1) && advance(reader)))
            return false;
        if (!read_value(reader, item, depth + 1))
            return false;
        parent->end = item->end;
    }
    return false;
}

/* From its first event to its last. */
static bool read_value(Reader *reader, Outline *value, guint depth)
{
    const yaml_event_t *event = &reader->event;
    value->start = event->start_mark.index;
    value->end = value->inside = event->end_mark.index;
    value->column = event->end_mark.column;
    if (event->type == YAML_ALIAS_EVENT) {
        value->kind = OUTLINE_ALIAS;
        value->target = g_hash_table_lookup(reader->anchors, event->data.alias.anchor);
        return value->target || fail_here(reader, event->start_mark, "this alias has no anchor");
    }
    if (event->type == YAML_MAPPING_START_EVENT) {
        value->kind = OUTLINE_MAP;
        value->anchor = g_strdup((char *)event->data.mapping_start.anchor);
        value->is_flow = event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        value->kind = OUTLINE_LIST;
        value->anchor = g_strdup((char *)event->data.sequence_start.anchor);
        value->is_flow = event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
    } else {
        value->anchor = g_strdup((char *)event->data.scalar.anchor);
    }
    if (value->kind != OUTLINE_SCALAR && !read_items(reader, value, depth))
        return false;
    if (value->anchor) /* only now, so that nothing can hold itself */
        g_hash_table_insert(reader->anchors, value->anchor, value);
    return true;
}

static bool read_stream(Reader *reader, Outline *root)
{
    const yaml_event_t *event = &reader->event;
    do {
        if (!advance(reader))
            return false;
    } while (event->type == YAML_STREAM_START_EVENT || event->type == YAML_DOCUMENT_START_EVENT);
    if (event->type != YAML_MAPPING_START_EVENT)
        return fail_here(reader, event->start_mark,
                         "expected keys and their values, with no list or // comment before them");
    if (!read_value(reader, root, 0))
        return false;
    do {
        if (!advance(reader))
            return false;
    } while (event->type == YAML_DOCUMENT_END_EVENT);
    return event->type == YAML_STREAM_END_EVENT ||
           fail_here(reader, event->start_mark, "a second document starts here; keep one");
}

Outline *outline_read(const char *source, const char *text, GError **error)
{
    g_autofree char *yaml = syntax_respell_surrogates(text, true);
    g_autoptr(GHashTable) anchors = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func((GDestroyNotify)outline_free);
    Reader reader = {source, yaml, .anchors = anchors, .keys = keys, .error = error};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (guchar *)yaml, strlen(yaml));
    bool is_read = read_stream(&reader, add_new(keys));
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    if (!is_read)
        return NULL;
    /* An alias may stand for a key. With no name, the keys are never found among the items. */
    Outline *root = g_ptr_array_steal_index_fast(keys, 0);
    while (keys->len > 0) {
        Outline *key = g_ptr_array_steal_index_fast(keys, 0);
        if (key->anchor)
            g_ptr_array_add(root->items, key);
        else
            outline_free(key);
    }
    return root;
}

const Outline *outline_find(const Outline *outline, const char *dotted)
{
    const Outline *found = NULL;
    size_t longest = 0;
    for (guint i = 0; i < outline->items->len; i++) {
        const Outline *item = outline->items->pdata[i];
        size_t length = item->name ? strlen(item->name) : 0;
        /* Of two equal keys, readers take the last. */
        if (length > 0 && length >= longest && g_str_has_prefix(dotted, item->name) &&
            (!dotted[length] || dotted[length] == '.')) {
            found = item;
            longest = length;
        }
    }
    return found;
}

/* `seen` keeps maps that merge each other many times over from taking exponential time. */
static const Outline *find_in_sources(const Outline *source, const char *dotted, GHashTable *seen)
{
    if (!source || !g_hash_table_add(seen, (void *)source))
        return NULL;
    if (source->kind == OUTLINE_ALIAS)
        return find_in_sources(source->target, dotted, seen);
    const Outline *found = source->kind == OUTLINE_MAP ? outline_find(source, dotted) : NULL;
    for (guint i = 0; !found && source->kind == OUTLINE_LIST && i < source->items->len; i++)
        found = find_in_sources(source->items->pdata[i], dotted, seen);
    return found ? found : find_in_sources(outline_find(source, "<<"), dotted, seen);
}

const Outline *outline_find_merged(const Outline *map, const char *dotted)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    return find_in_sources(outline_find(map, "<<"), dotted, seen);
}
