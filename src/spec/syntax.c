#include "spec/syntax.h"

#include "spec/indentation.h"

#include <stdlib.h>
#include <string.h>

static gboolean put_respelt_cb(const GMatchInfo *match, GString *out, void *keeps_places)
{
    g_autofree char *escape = g_match_info_fetch(match, 0);
    if (*(bool *)keeps_places && escape[1] == 'u') {
        g_string_append(out, g_strcanon(escape, "", '?'));
    } else if (strlen(escape) == strlen("\\ud83d\\ude00")) {
        gunichar2 pair[] = {strtol(escape + 2, NULL, 16), strtol(escape + 8, NULL, 16)};
        g_autofree gunichar *letter = g_utf16_to_ucs4(pair, 2, NULL, NULL, NULL);
        g_string_append_printf(out, "\\U%08x", *letter);
    } else {
        g_string_append(out, escape);
    }
    return FALSE;
}

char *syntax_respell_surrogates(const char *text, bool keeps_places)
{
    static const char escape[] = "\\\\\\\\" /* an escaped backslash starts none */
                                 "|\\\\u(?i:d[89ab][0-9a-f]{2})\\\\u(?i:d[c-f][0-9a-f]{2})"
                                 "|\\\\u(?i:d[89a-f][0-9a-f]{2})";
    if (text[strspn(text, "\xef\xbb\xbf \t\r\n")] != '{')
        return g_strdup(text);
    g_autoptr(GRegex) regex = g_regex_new(escape, G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(regex, text, -1, 0, 0, put_respelt_cb, &keeps_places, NULL);
}

/* What looks like one may be a path, or code in a block of text, so the file is tried without. */
static bool is_comment_the_cause(const char *bytes, size_t problem)
{
    static const char comment[] =
        "(?:^|[,{[])[ \t]*+(//.*|/\\*(?:[^*/]++|\\*(?!/)|/(?!\\*))*+\\*/)";
    g_autoptr(GRegex) regex = g_regex_new(comment, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GString) without = g_string_new(bytes);
    g_autoptr(GMatchInfo) match = NULL;
    int at = 0, end = 0;
    for (g_regex_match(regex, bytes, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        for (g_match_info_fetch_pos(match, 1, &at, &end); at < end; at++)
            without->str[at] = bytes[at] == '\n' ? '\n' : ' ';
    return end > 0 && indentation_count_lines_read(without) > problem;
}

/* libyaml says what it expected, which is seldom what the writer did wrong. */
static char *syntax_advice(const yaml_parser_t *parser, const char *bytes)
{
    g_auto(GStrv) lines = g_strsplit(bytes, "\n", parser->problem_mark.line + 2);
    bool has_line = g_strv_length(lines) > parser->problem_mark.line;
    const char *line = has_line ? lines[parser->problem_mark.line] : "";
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    const char *lookalike = lookalike_in(valid);
    if (line[strspn(line, " ")] == '\t')
        return g_strdup("indent with spaces, not tabs");
    if (g_str_has_prefix(line, "```"))
        return g_strdup("remove the Markdown fence");
    if (is_comment_the_cause(bytes, parser->problem_mark.line))
        return g_strdup("remove the comment, since neither JSON nor YAML has // or /*");
    if (lookalike)
        return g_strdup_printf("the file holds %s, which may be the cause", lookalike);
    if (strstr(parser->problem, "escape"))
        return g_strdup("put text that has backslashes in single quotes");
    if (parser->context && strstr(parser->context, "quoted"))
        return g_strdup_printf("close the quote of line %zu", parser->context_mark.line + 1);
    if (parser->context && strstr(parser->context, "flow"))
        return g_strdup_printf("close the bracket of line %zu, and quote items that hold any of "
                               "{ } [ ] , :",
                               parser->context_mark.line + 1);
    char *shift = indentation_advice(bytes, parser->problem_mark.line);
    if (shift)
        return shift;
    return g_strdup("write 'key: value' with even indentation, and quote a value that holds ': ' "
                    "or starts with punctuation");
}

void syntax_error(const yaml_parser_t *parser, const char *source, const char *bytes,
                  GError **error)
{
    if (parser->error == YAML_READER_ERROR) {
        Place place = {source, 1, 0};
        for (size_t i = 0; i < parser->problem_offset; i++)
            place.line += bytes[i] == '\n';
        place_error(error, place, "%s; save the file as UTF-8 text", parser->problem);
    } else {
        Place place = {source, parser->problem_mark.line + 1, parser->problem_mark.column + 1};
        g_autofree char *advice = syntax_advice(parser, bytes);
        place_error(error, place, "not valid YAML: %s; %s", parser->problem, advice);
    }
}
