#include "pack/ignore.h"

#include <fnmatch.h>
#include <string.h>

typedef struct {
    char **parts; /* between its slashes */
    guint depth;
    bool is_anchored; /* else its one part is matched with a path's last name */
    bool is_negated, wants_folder;
} Pattern;

static void pattern_free(void *data)
{
    Pattern *pattern = data;
    g_strfreev(pattern->parts);
    g_free(pattern);
}

GPtrArray *ignore_new(void)
{
    return g_ptr_array_new_with_free_func(pattern_free);
}

/* A space after a backslash stays. */
static void trim_end(char *line)
{
    if (g_str_has_suffix(line, "\r"))
        line[strlen(line) - 1] = '\0';
    char *end = line;
    for (char *at = line; *at; at++) {
        if (*at == ' ')
            continue;
        at += *at == '\\' && at[1];
        end = at + 1;
    }
    *end = '\0';
}

static void add_line(GPtrArray *patterns, char *line, guint depth)
{
    if (*line == '#')
        return;
    trim_end(line);
    Pattern pattern = {.depth = depth, .is_negated = *line == '!'};
    line += pattern.is_negated;
    pattern.wants_folder = g_str_has_suffix(line, "/");
    line[strlen(line) - pattern.wants_folder] = '\0';
    pattern.is_anchored = strchr(line, '/') != NULL;
    line += *line == '/';
    if (!*line)
        return;
    pattern.parts = g_strsplit(line, "/", -1);
    g_ptr_array_add(patterns, g_memdup2(&pattern, sizeof pattern));
}

void ignore_add(GPtrArray *patterns, const char *text, guint depth)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    text += g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        add_line(patterns, *line, depth);
}

static bool spans_folders(const char *part)
{
    return g_str_has_prefix(part, "**") && !part[strspn(part, "*")];
}

/* Goes back only to the latest `**`, which is enough and never takes exponential time. */
static bool matches_path(char **parts, char **names, char **end)
{
    char **parts_after_span = NULL, **span_end = NULL;
    while (names < end) {
        if (*parts && spans_folders(*parts)) {
            parts_after_span = ++parts;
            span_end = names;
        } else if (*parts && fnmatch(*parts, *names, 0) == 0) {
            parts++;
            names++;
        } else if (parts_after_span) {
            parts = parts_after_span;
            names = ++span_end;
        } else {
            return false;
        }
    }
    return !*parts; /* so a last `**` matches what is in a folder, but not the folder */
}

IgnoreVerdict ignore_judge(const GPtrArray *patterns, const GPtrArray *names, bool is_folder)
{
    char **start = (char **)names->pdata, **end = start + names->len;
    for (guint i = patterns->len; i-- > 0;) {
        const Pattern *pattern = patterns->pdata[i];
        if ((is_folder || !pattern->wants_folder) &&
            matches_path(pattern->parts, pattern->is_anchored ? start + pattern->depth : end - 1,
                         end))
            return pattern->is_negated ? IGNORE_KEEP : IGNORE_LEAVE_OUT;
    }
    return IGNORE_UNSAID;
}
