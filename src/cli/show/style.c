#include "cli/show/style.h"

#include "base/text.h"

#include <string.h>
#include <unistd.h>

const Style *style_plain(void)
{
    static const Style plain = {"", "", "", "", "", "", ""};
    return &plain;
}

bool style_is_terminal(FILE *stream)
{
    return isatty(fileno(stream)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

const Style *style_for(FILE *stream)
{
    static const Style coloured = {"\033[1m",  "\033[2m",  "\033[32m", "\033[31m",
                                   "\033[33m", "\033[36m", "\033[0m"};
    const char *no_colour = g_getenv("NO_COLOR");
    return style_is_terminal(stream) && !(no_colour && *no_colour) ? &coloured : style_plain();
}

const char *style_of_state(const Style *style, TrialState state)
{
    if (state == TRIAL_DONE || state == TRIAL_FAILED)
        return state == TRIAL_DONE ? style->good : style->bad;
    return trial_state_is_active(state) ? style->accent : style->faint;
}

void style_print_line(FILE *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *shown = text_printable(text);
    fprintf(out, "%s\n", shown);
}

/* Returns the end of the letter or colour at `at`, and sets its width. */
static const char *next_piece(const char *at, size_t *width)
{
    const char *colour_end = *at == '\033' ? strchr(at, 'm') : NULL;
    gunichar letter = g_utf8_get_char(at);
    if (letter < 0x80)
        *width = colour_end ? 0 : 1;
    else
        *width = g_unichar_iszerowidth(letter) ? 0 : g_unichar_iswide(letter) ? 2 : 1;
    return colour_end ? colour_end + 1 : g_utf8_next_char(at);
}

size_t style_width(const char *text)
{
    size_t total = 0;
    for (size_t width; *text; total += width)
        text = next_piece(text, &width);
    return total;
}

void style_put_clipped(GString *out, const char *text, size_t columns)
{
    bool is_clipped = style_width(text) > columns;
    size_t used = is_clipped; /* by the ellipsis */
    for (size_t width; *text;) {
        const char *end = next_piece(text, &width);
        used += width;
        if (used <= columns || *text == '\033')
            g_string_append_len(out, text, end - text);
        text = end;
    }
    if (is_clipped)
        g_string_append(out, "…");
}
