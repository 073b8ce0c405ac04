#include "metrics/label.h"

#include <string.h>

enum { LABEL_WORDS_MAX = 8, ABBREVIATION_BYTES_MAX = 4, UTF8_BYTES_MAX = 4 };

static bool spells(Span word, const char *text)
{
    size_t size = strlen(text);
    return (size_t)(word.end - word.start) == size && !g_ascii_strncasecmp(word.start, text, size);
}

/* The size of the letter past ASCII that ends at `at`, or 0. */
static size_t wide_letter_before(const char *floor, const char *at)
{
    const char *start = g_utf8_find_prev_char(MAX(floor, at - UTF8_BYTES_MAX), at);
    if (!start || g_utf8_next_char(start) != at)
        return 0;
    gunichar letter = g_utf8_get_char_validated(start, at - start);
    return g_unichar_validate(letter) && g_unichar_isalnum(letter) ? at - start : 0;
}

static Span word_before(const char *floor, const char *end)
{
    const char *at = end;
    for (size_t size = 1; at > floor && size > 0; at -= size) {
        char byte = at[-1];
        if (byte & 0x80)
            size = wide_letter_before(floor, at);
        else if (byte == ':') /* `mAP@0.5:0.95` */
            size = at - 1 > floor && is_digit(at[-2]) && is_digit(*at);
        else
            size = is_word_byte(byte) && !(byte == '.' && at - 1 > floor && at[-2] == '.');
    }
    return (Span){at, end};
}

static bool has_letter(Span word)
{
    for (const char *at = word.start; at < word.end; at++)
        if (is_letter(*at) || *at & 0x80)
            return true;
    return false;
}

/* Whether `word` belongs to the name after it, and not to a prefix or to the value before. */
static bool qualifies(const char *floor, Span word)
{
    if (word.start == word.end || !(is_letter(*word.start) || *word.start & 0x80))
        return false;
    if (word.start > floor && word.start[-1] == '=')
        return false;
    if (word.end[-1] == '.')
        return word.end - word.start <= ABBREVIATION_BYTES_MAX;
    Span stem = word;
    while (is_digit(stem.end[-1]) || strchr("_-#/", stem.end[-1]))
        stem.end--;
    WordKind kind = word_kind(stem);
    if (stem.end < word.end)
        return !word_is_counter(kind); /* `epoch3`, but not `top5` */
    bool is_warning = spells(word, "warning") || spells(word, "warn"); /* a level, too */
    return kind != WORD_NOISE && !is_warning && !(spells(word, "error") && word.start[1] == 'R');
}

static Span previous_word(const char *floor, const char *start)
{
    return start > floor && start[-1] == ' ' ? word_before(floor, start - 1) : (Span){start, start};
}

/* Where `loss` ends in `loss at step 100`, or else `end`. */
static const char *before_count(const char *floor, const char *end)
{
    Span count = word_before(floor, end);
    if (!is_digit(*count.start))
        return end;
    Span counter = previous_word(floor, count.start), link = previous_word(floor, counter.start);
    bool linked = spells(link, "at") || spells(link, "after") || spells(link, "in") ||
                  spells(link, "for") || spells(link, "on") || spells(link, "@");
    return linked && link.start > floor && label_counter(counter) ? link.start - 1 : end;
}

/* Where `time` ends in `time (s)` or `time[s]`, or else `end`. */
static __attribute__((nonnull)) const char *before_brackets(const char *floor, const char *end)
{
    if (end == floor || (end[-1] != ')' && end[-1] != ']'))
        return end;
    const char *open = memrchr(floor, end[-1] == ')' ? '(' : '[', end - floor);
    return !open ? end : open - (open > floor && open[-1] == ' ');
}

static Span find_words(const char *floor, const char *end)
{
    Span word = word_before(floor, before_brackets(floor, end));
    Span none = {end, end}, label = {word.start, end};
    bool is_flag = word.start[0] == '-' && word.start[1] == '-' && is_letter(word.start[2]);
    if (!has_letter(word) || is_flag)
        return none;
    while (*label.start && strchr("-.'#+", *label.start))
        label.start++;
    for (int words = 1; words < LABEL_WORDS_MAX; words++) {
        word = previous_word(floor, label.start);
        if (is_digit(*word.start) && spells(previous_word(floor, word.start), "top"))
            word = previous_word(floor, word.start);
        if (!qualifies(floor, word))
            break;
        label.start = word.start;
    }
    return label;
}

Span label_find(Span text)
{
    const char *floor = MAX(text.start, text.end - LABEL_BYTES_MAX), *end = text.end;
    while (end > floor && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    Span none = {end, end};
    if (end == floor)
        return none;
    if (end[-1] == '"' || end[-1] == '\'') {
        const char *open = memrchr(floor, end[-1], end - 1 - floor);
        return open ? (Span){open + 1, end - 1} : none;
    }
    Span label = find_words(floor, is_digit(end[-1]) ? before_count(floor, end) : end);
    return label.start == floor && floor > text.start ? none : label;
}

Span label_extend(Span label, Span text, const char *name)
{
    ptrdiff_t size = (ptrdiff_t)strlen(name);
    if (size <= label.end - label.start || size > label.end - text.start || size > LABEL_BYTES_MAX)
        return label;
    const char *start = label.end - size;
    bool whole = start == text.start || !is_word_byte(start[-1]);
    return whole && memcmp(start, name, size) == 0 ? (Span){start, label.end} : label;
}

/* `took 1.2 min`, but not `epoch 3 min`. */
static bool is_minutes(const char *line, Span word)
{
    Span number = previous_word(line, word.start);
    return spells(word, "min") && number.end > number.start && is_digit(number.end[-1]) &&
           !label_counter(previous_word(line, number.start));
}

/* `fold1`, `KL` and `D` are labels, and not words of a sentence. */
static bool is_prose(Span word)
{
    for (const char *at = word.start + 1; at < word.end; at++)
        if (!g_ascii_islower(*at))
            return false;
    WordKind kind = word_kind(word);
    return word.end - word.start > 1 && (kind == WORD_PLAIN || kind == WORD_SCOPE);
}

static bool is_repeated(const char *line, Span name)
{
    size_t size = name.end - name.start;
    const char *at = name.start - MIN(name.start - line, LABEL_BYTES_MAX);
    const char *end = name.end + strnlen(name.end, LABEL_BYTES_MAX);
    for (; (at = memmem(at, end - at, name.start, size)); at++)
        if (at != name.start && (at == line || !is_word_byte(at[-1])) && !is_word_byte(at[size]))
            return true;
    return false;
}

Span label_drop_prose(const char *line, Span label, const char *name)
{
    Span own = {label.end - strlen(name), label.end}, kept = own;
    bool stands_alone = strpbrk(name, "_/-.@ ");
    for (Span word = own; word.start > label.start;) {
        const char *next = word.start;
        word = previous_word(label.start, next);
        if (word.start == word.end)
            return label;
        if (is_minutes(line, word))
            break;
        /* A scope that is farther off is the line's, and not the name's. */
        bool scopes = word_kind(word) == WORD_SCOPE && next == kept.start;
        if (!stands_alone || scopes || !is_prose(word))
            kept.start = word.start;
    }
    return kept.start == label.start || is_repeated(line, own) ? label : kept;
}

WordKind label_counter(Span label)
{
    Span last = word_before(label.start, label.end), rest = {label.start, last.start - 1};
    WordKind kind = word_kind(last);
    bool alone =
        last.start == label.start || word_kind(rest) == WORD_SCOPE || spells(rest, "global");
    return alone && word_is_counter(kind) ? kind : WORD_PLAIN;
}
