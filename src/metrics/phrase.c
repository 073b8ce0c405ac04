#include "metrics/phrase.h"

#include <math.h>
#include <string.h>

enum { WORD_BYTES_MAX = 18, SAME_SIZE_MAX = 14, LEAD_BYTES_MAX = 8 };

typedef struct {
    const char *text;
    WordKind kind;
} Word;

/* By length, in lower case. Each row ends in an empty entry. */
static const Word vocabulary[WORD_BYTES_MAX + 1][SAME_SIZE_MAX] = {
    [1] = {{"s", WORD_NOISE}},
    [2] = {{"ms", WORD_NOISE}, {"ep", WORD_EPOCH}, {"am", WORD_NOISE}, {"pm", WORD_NOISE}},
    [3] = {{"val", WORD_SCOPE},
           {"dev", WORD_SCOPE},
           {"itr", WORD_STEP},
           {"per", WORD_ASIDE},
           {"utc", WORD_NOISE},
           {"sec", WORD_NOISE}},
    [4] = {{"info", WORD_NOISE},
           {"step", WORD_STEP},
           {"iter", WORD_STEP},
           {"test", WORD_SCOPE},
           {"eval", WORD_SCOPE},
           {"best", WORD_ASIDE},
           {"args", WORD_SETTINGS},
           {"warn", WORD_NOISE}},
    [5] = {{"epoch", WORD_EPOCH},
           {"train", WORD_SCOPE},
           {"valid", WORD_SCOPE},
           {"batch", WORD_BATCH},
           {"round", WORD_EPOCH},
           {"every", WORD_ASIDE},
           {"since", WORD_ASIDE},
           {"debug", WORD_NOISE},
           {"fatal", WORD_NOISE}},
    [6] = {{"config", WORD_SETTINGS}, {"params", WORD_SETTINGS}, {"notice", WORD_NOISE}},
    [7] = {{"episode", WORD_EPOCH},
           {"testing", WORD_SCOPE},
           {"hparams", WORD_SETTINGS},
           {"warning", WORD_NOISE},
           {"seconds", WORD_NOISE}},
    [8] = {{"training", WORD_SCOPE}, {"critical", WORD_NOISE}},
    [9] = {{"iteration", WORD_STEP},
           {"batch_idx", WORD_BATCH},
           {"arguments", WORD_SETTINGS},
           {"namespace", WORD_SETTINGS}},
    [10] = {{"validation", WORD_SCOPE},
            {"validating", WORD_SCOPE},
            {"evaluation", WORD_SCOPE},
            {"evaluating", WORD_SCOPE},
            {"generation", WORD_EPOCH}},
    [11] = {{"global_step", WORD_STEP}},
    [15] = {{"hyperparameters", WORD_SETTINGS}},
    [18] = {{"training_iteration", WORD_STEP}},
};

WordKind word_kind(Span word)
{
    size_t size = word.end - word.start;
    if (size > WORD_BYTES_MAX)
        return WORD_PLAIN;
    for (const Word *known = vocabulary[size]; known->text; known++) {
        size_t same = 0;
        while (same < size && (word.start[same] | 0x20) == (known->text[same] | 0x20))
            same++;
        if (same == size)
            return known->kind;
    }
    return WORD_PLAIN;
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

/* The count after a counter's word: `Epoch 2/3`, `Step [100/600]`, `iter #4`, `Epoch: [1][5/9]`. */
static const char *read_count(const char *line, Span word, WordKind kind, Counters *counters)
{
    const char *at = word.end;
    while (at - word.end < LEAD_BYTES_MAX && *at && strchr(" [(#:", *at))
        at++;
    Numeral count;
    if (!numeral_read(at, &count) || count.end[-1] == '%' || is_letter(count.end[-1]))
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
    if (kind == WORD_PLAIN || is_key)
        return after;
    if (word_is_counter(kind)) {
        const char *end = context->aside ? after : read_count(line, word, kind, counters);
        return MAX(end, after);
    }
    if ((kind == WORD_SCOPE || kind == WORD_SETTINGS) && !is_digit(after[-1])) {
        memset(context->scope, 0, sizeof context->scope);
        memcpy(context->scope, word.start, word.end - word.start);
        context->tagged = kind == WORD_SCOPE && is_value(text, word.start);
    }
    if (kind == WORD_ASIDE || kind == WORD_SETTINGS)
        context->aside = true;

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
