#include "metrics/phrase.h"

#include <math.h>
#include <string.h>

enum { LEAD_BYTES_MAX = 8 };

void context_note_fold(Context *context, double value)
{
    if (value >= 0 && value <= FOLD_MAX && value == floor(value))
        context->fold = (guint8)(value + 1);
}

void counters_note(Counters *counters, WordKind kind, double value)
{
    /* Epochs may be fractional, but `step=0.1` is a step size. */
    if (!(value >= 0 && value < 0x1p53) || (kind != WORD_EPOCH && value != (double)(gint64)value))
        return;
    counters->mentions++;
    double *own = kind == WORD_EPOCH ? &counters->epoch : &counters->step;
    double *other = kind == WORD_EPOCH ? &counters->step : &counters->epoch;
    if (kind == WORD_BATCH)
        counters->batch = value;
    else if (*own == COUNT_NONE)
        *own = value;
    else if (*other == COUNT_NONE && value != *own) /* `round 1 epoch 2` */
        *other = value;
}

bool counters_are_named(const Counters *counters, Span label)
{
    size_t size = label.end - label.start;
    if (!counters->name || g_ascii_strncasecmp(counters->name, label.start, size) != 0 ||
        counters->name[size])
        return false;
    return word_is_counter(word_kind(label)) || memcmp(counters->name, label.start, size) == 0;
}

void counters_note_named(Counters *counters, double value)
{
    if (value >= 0 && isfinite(value))
        counters->named = value;
}

/* The count after a word: `Epoch 2/3`, `Step [100/600]`, `iter #4`, `Epoch: [1][5/9]`. */
static bool find_count(Span word, Numeral *count)
{
    const char *at = word.end;
    while (at - word.end < LEAD_BYTES_MAX && *at && strchr(" [(#:", *at))
        at++;
    return numeral_read(at, count) && count->end[-1] != '%' && !is_letter(count->end[-1]);
}

static const char *read_count(const char *line, Span word, WordKind kind, Counters *counters)
{
    Numeral count;
    if (!find_count(word, &count))
        return word.end;
    if (kind == WORD_EPOCH && counters->epoch == COUNT_NONE)
        counters->heading = count.total > 0 || word.start == line + strspn(line, " \t-=*#[");
    counters_note(counters, kind, count.value);
    return count.end;
}

/* `100/600` is a place within an epoch, and `600/600` the epoch itself. */
static const char *read_progress(const char *at, const char *end, Counters *counters)
{
    const char *digits = at;
    while (is_digit(*at))
        at++;
    Numeral place;
    if (*at == '/' && numeral_read(digits, &place) && place.total > 0) {
        counters->batch = place.value < place.total ? place.value : COUNT_NONE;
        counters->batches = place.total;
        counters->mentions++;
    }
    while (at < end && is_word_byte(*at))
        at++;
    return at;
}

/* `Namespace`, `TrainingArguments`. */
static bool names_settings(Span type)
{
    Span last = {type.end - 1, type.end};
    while (last.start > type.start && !g_ascii_isupper(*last.start))
        last.start--;
    return word_kind(last) == WORD_SETTINGS;
}

static bool is_value(Span text, const char *word)
{
    bool quoted = word > text.start && (word[-1] == '"' || word[-1] == '\'');
    const char *at = word - quoted;
    at -= quoted && at > text.start && at[-1] == ' ';
    return at > text.start && at[-1] == (quoted ? ':' : '=');
}

static const char *read_word(const char *line, Span text, Span word, Context *context,
                             Counters *counters)
{
    const char *after = word.end;
    while (!is_letter(word.end[-1])) /* `Val.`, `'val'`, `epoch3` */
        word.end--;
    if (*after == '(' && names_settings(word)) {
        context->echo_depth++;
        return after + 1;
    }
    WordKind kind = word_kind(word);
    bool is_key = *after == '=' || (after[*after == '"'] == ':' && strchr("\"'", *word.end));
    Numeral count;
    if (counters->name && !is_key && !context->aside && counters_are_named(counters, word) &&
        find_count(word, &count)) {
        counters_note_named(counters, count.value);
        counters->mentions++;
        return MAX(count.end, after);
    }
    if (kind == WORD_PLAIN || is_key)
        return after;
    if (word_is_counter(kind)) {
        const char *end = context->aside ? after : read_count(line, word, kind, counters);
        return MAX(end, after);
    }
    if (kind == WORD_FOLD && !context->aside && find_count(word, &count)) {
        context_note_fold(context, count.value);
        return MAX(count.end, after);
    }
    if ((kind == WORD_SCOPE || kind == WORD_SETTINGS) && !is_digit(after[-1])) {
        memset(context->scope, 0, sizeof context->scope);
        memcpy(context->scope, word.start, word.end - word.start);
        context->tagged = kind == WORD_SCOPE && is_value(text, word.start);
    }
    /* After a counter or a value, as in `Epoch 3 (best) loss=1`, the line is a report already. */
    bool opens = !context->begun && !context->remark[0] && counters->mentions == 0;
    if (kind == WORD_REMARK && opens && !is_value(text, word.start))
        memcpy(context->remark, word.start, MIN(word.end - word.start, REMARK_BYTES_MAX - 1));
    context->aside |= kind == WORD_ASIDE || kind == WORD_REMARK || kind == WORD_SETTINGS;
    return after;
}

void phrase_read(const char *line, Span text, Context *context, Counters *counters)
{
    for (const char *at = text.start; at < text.end;) {
        if (context->echo_depth > 0) {
            context->echo_depth += (*at == '(') - (*at == ')');
            at++;
        } else if (is_digit(*at)) {
            at = read_progress(at, text.end, counters);
        } else if (is_letter(*at) || *at == '/' || *at == '_') {
            Span word = {at, at + 1};
            while (word.end < text.end && is_word_byte(*word.end))
                word.end++;
            at = is_letter(*at) ? read_word(line, text, word, context, counters) : word.end;
        } else {
            at++;
        }
    }
}

/* Where the first of `marks` that `text` starts with ends, or NULL. */
static const char *skip_one_of(const char *text, const char *const *marks)
{
    for (; *marks; marks++)
        if (*text == **marks && strncmp(text, *marks, strlen(*marks)) == 0)
            return text + strlen(*marks);
    return NULL;
}

/* A star may also set off the next pair or a remark: `* acc: 0.9`, `* best`, `* new record`. */
static bool is_operand(const char *at)
{
    at += *at == '(';
    if (!is_letter(*at))
        return is_digit(at[*at == '-']);
    Span word = {at, at};
    while (is_word_byte(*word.end))
        word.end++;
    bool goes_on = *word.end == ' ' && is_letter(word.end[1]);
    return !goes_on && *word.end != ':' && *word.end != '=' && word_kind(word) != WORD_REMARK;
}

/* Whether the digits before `end` and after its space are one number in groups of three. */
static bool is_spaced_group(const char *end)
{
    static const char *const spaces[] = {" ", "\u00a0", "\u2009", "\u202f", NULL};
    const char *group = skip_one_of(end, spaces), *start = end;
    if (!group || !is_digit(*group) || strspn(group, G_CSET_DIGITS) != 3)
        return false;
    while (is_digit(start[-1]))
        start--;
    return start < end && end - start <= 3 && start[-1] != '.' && group[3] != '/' &&
           !is_letter(group[3]);
}

bool phrase_complete_value(Numeral *numeral)
{
    static const char *const arrows[] = {"->", "-->", "=>", "\u2192", NULL};
    static const char *const operators[] = {"* ", "** ", "^ ", "\u00d7 ", NULL};
    const char *next = numeral->end + (*numeral->end == ' '), *rest;
    if (!*next || is_letter(*next))
        return true;
    Numeral newer;
    if ((rest = skip_one_of(next, arrows)) && numeral_read_value(rest, &newer)) {
        *numeral = newer;
        return true;
    }
    if ((rest = skip_one_of(next, operators)))
        return !is_operand(rest);
    return !(next[0] == '/' && next[1] == ' ' && is_digit(next[2])) &&
           !is_spaced_group(numeral->end);
}
