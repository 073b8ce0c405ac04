/* The line at which a parser stops is often not the one that is wrong. So each line near it is
 * given, in turn, the indentation of each other one, and the change that reads furthest is told. */
#include "spec/indentation.h"

#include "base/text.h"

#include <stdbool.h>
#include <string.h>
#include <yaml.h>

enum {
    LINES_BEFORE = 12,
    LINES_AFTER = 2,
    TRIES_MAX = 64,
    OPEN_MAX = 64,    /* libyaml takes quadratic time over deep nesting */
    LINES_GAINED = 4, /* by a change that mends one mistake of several */
};

typedef struct {
    size_t number; /* from 0 */
    const char *start;
    size_t indent;
} Line;

size_t indentation_count_lines_read(const GString *text)
{
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const guchar *)text->str, text->len);
    yaml_event_t event;
    bool has_ended = false;
    while (!has_ended && parser.flow_level < OPEN_MAX && yaml_parser_parse(&parser, &event)) {
        has_ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    size_t count = has_ended ? G_MAXSIZE : parser.problem_mark.line;
    yaml_parser_delete(&parser);
    return count;
}

/* The lines that begin a key or an item: from `problem` backwards, and then a few after it. */
static GArray *lines_near(const char *text, size_t problem)
{
    g_autoptr(GRegex) entry =
        g_regex_new("^(-|[^\\s#][^#]*?:)(\\s|$)", G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(Line));
    for (size_t number = 0, n_after = 0; *text && n_after < LINES_AFTER; number++) {
        Line line = {number, text, strspn(text, " ")};
        size_t length = strcspn(text, "\n");
        text += length + (text[length] == '\n');
        if (!g_regex_match_full(entry, line.start + line.indent, (gssize)(length - line.indent), 0,
                                0, NULL, NULL))
            continue;
        n_after += number > problem;
        g_array_insert_val(lines, number > problem ? lines->len : 0, line);
        if (number <= problem)
            g_array_set_size(lines, MIN(lines->len, LINES_BEFORE));
    }
    return lines;
}

static size_t try_indent(const char *text, const Line *line, size_t indent)
{
    g_autoptr(GString) changed = g_string_new_len(text, line->start - text);
    g_string_append_printf(changed, "%*s%s", (int)indent, "", line->start + line->indent);
    return indentation_count_lines_read(changed);
}

static char *describe(const Line *line, const Line *model)
{
    const char *words = line->start + line->indent;
    return g_strdup_printf("the likely fix is to indent line %zu ('%.*s') by %zu space%s, as line "
                           "%zu is, and not by %zu",
                           line->number + 1, (int)MIN(strcspn(words, ":\r\n"), 40), words,
                           model->indent, text_plural((double)model->indent), model->number + 1,
                           line->indent);
}

/* The nearest line whose indentation `line` has not had yet. `tried` has a bit for each. */
static const Line *next_model(const GArray *lines, const Line *line, guint64 *tried)
{
    const Line *nearest = NULL;
    gssize least = G_MAXSSIZE;
    for (guint i = 0; i < lines->len; i++) {
        const Line *other = &g_array_index(lines, Line, i);
        gssize distance = ABS((gssize)other->number - (gssize)line->number);
        if (other->indent != line->indent && other->indent < 64 && !(*tried >> other->indent & 1) &&
            distance < least) {
            nearest = other;
            least = distance;
        }
    }
    *tried |= nearest ? (guint64)1 << nearest->indent : 0;
    return nearest;
}

char *indentation_advice(const char *text, size_t problem)
{
    g_autoptr(GArray) lines = lines_near(text, problem);
    char *advice = NULL;
    size_t furthest = problem + LINES_GAINED;
    for (guint i = 0, n_tries = 0; i < lines->len && furthest < G_MAXSIZE; i++) {
        const Line *line = &g_array_index(lines, Line, i), *model;
        guint64 tried = 0;
        while (line->number <= problem && n_tries++ < TRIES_MAX &&
               (model = next_model(lines, line, &tried))) {
            size_t reach = try_indent(text, line, model->indent);
            if (reach > furthest)
                text_take(&advice, describe(line, model));
            furthest = MAX(furthest, reach);
        }
    }
    return advice;
}
