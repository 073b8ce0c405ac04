#include "base/text.h"

#include <stdbool.h>
#include <string.h>

enum { WORD_LENGTH_MAX = 64 };

static bool same_letter(char a, char b)
{
    return g_ascii_tolower(a == '-' ? '_' : a) == g_ascii_tolower(b == '-' ? '_' : b);
}

/* Insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    guint8 cost[WORD_LENGTH_MAX + 1][WORD_LENGTH_MAX + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int least = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            least = MIN(least, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    }
    return cost[a_length][b_length];
}

const char *text_nearest(const char *word, const char *const *known)
{
    size_t length = strlen(word);
    const char *nearest = NULL;
    size_t too_far = length < 2 ? 1 : length < 6 ? 2 : 3;
    for (; *known && length <= WORD_LENGTH_MAX; known++) {
        size_t known_length = strlen(*known);
        if (known_length > WORD_LENGTH_MAX)
            continue;
        size_t distance = edit_distance(word, length, *known, known_length);
        if (distance < too_far) {
            too_far = distance;
            nearest = *known;
        }
    }
    return nearest;
}

char *text_did_you_mean(const char *word, const char *const *known)
{
    const char *nearest = text_nearest(word, known);
    return nearest ? g_strdup_printf("; did you mean '%s'?", nearest) : g_strdup("");
}

char *text_advice(const char *word, const char *const *known)
{
    g_autofree char *nearest = text_did_you_mean(word, known);
    g_autofree char *all = g_strjoinv(", ", (char **)known);
    return *nearest ? g_steal_pointer(&nearest) : g_strconcat("; use one of: ", all, NULL);
}

char *text_printable(const char *text)
{
    const char *plain_end = text;
    while (g_ascii_isprint(*plain_end))
        plain_end++;
    if (!*plain_end)
        return g_strdup(text);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_sized_new(strlen(valid));
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (letter == '\n' || letter == '\t')
            g_string_append(out, letter == '\n' ? "\\n" : "\\t");
        else if (g_unichar_iscntrl(letter))
            g_string_append_printf(out, "\\x%02x", letter);
        else
            g_string_append_unichar(out, letter);
    }
    return g_string_free(out, FALSE);
}

char *text_as_shown(const char *line)
{
    g_autofree char *valid = g_utf8_make_valid(line, -1);
    g_autoptr(GRegex) styling = g_regex_new("\033\\[[0-9;?]*[A-Za-z]|\010", 0, 0, NULL);
    g_autofree char *plain = g_regex_replace_literal(styling, valid, -1, 0, "", 0, NULL);
    const char *redrawn = strrchr(g_strchomp(plain), '\r');
    return text_printable(redrawn ? redrawn + 1 : plain);
}

char *text_shell_line(const char *const *words)
{
    static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,/:@%";
    GString *line = g_string_new(NULL);
    for (const char *const *word = words; *word; word++) {
        bool is_assignment = word == words && strchr(*word, '=');
        bool is_plain = **word && (*word)[strspn(*word, plain)] == '\0' && !is_assignment;
        g_autofree char *quoted = is_plain ? NULL : g_shell_quote(*word);
        g_string_append_printf(line, "%s%s", word == words ? "" : " ", is_plain ? *word : quoted);
    }
    return g_string_free(line, FALSE);
}

char *text_besom_line(const char *verb, const char *name)
{
    g_autofree char *line = text_shell_line((const char *[]){"besom", verb, name, NULL});
    return text_printable(line);
}

const char *text_plural(double count)
{
    return count == 1 ? "" : "s";
}

void text_take(char **text, char *with)
{
    g_free(*text);
    *text = with;
}

void text_set(char **text, const char *with)
{
    text_take(text, g_strdup(with));
}

bool text_is_secret(const char *given, const char *secret)
{
    size_t size = strlen(secret);
    if (!given || strlen(given) != size)
        return false;
    volatile int difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= given[i] ^ secret[i];
    return difference == 0;
}
