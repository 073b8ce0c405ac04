#include "metrics/exact.h"

#include "base/text.h"
#include "metrics/label.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#define FAILURE_OPENING "failed: "
enum { FAILURE_BYTES_MAX = 1000 };

void exact_init(Exact *exact, Names *names)
{
    *exact = (Exact){names, g_array_new(false, false, sizeof(Sighting)), COUNT_NONE, NULL};
}

void exact_clear(Exact *exact)
{
    g_array_unref(exact->sightings);
    g_free(exact->failure);
}

void exact_reset(Exact *exact)
{
    exact->named = COUNT_NONE;
    g_clear_pointer(&exact->failure, g_free);
}

/* JSON has no number that is not finite, so those come as text. */
static bool read_number(const json_t *item, double *value)
{
    const char *text = json_string_value(item);
    *value = text ? g_ascii_strtod(text, NULL) : json_number_value(item);
    return text ? !isfinite(*value) : json_is_number(item);
}

static void take(Exact *exact, const char *key, double value, Counters *counters)
{
    Span label = {key, key + strlen(key)};
    if (!*key || label.end - label.start > LABEL_BYTES_MAX)
        return;
    WordKind counter = label_counter(label);
    if (counter != WORD_PLAIN)
        counters_note(counters, counter, value);
    if (counters_are_named(counters, label))
        counters_note_named(counters, value);
    Name *name = names_enter(exact->names, key, 0);
    if (name)
        name->value = value;
    if (name && name->wanted)
        g_array_append_vals(exact->sightings, &(Sighting){name, value, .is_exact = true}, 1);
}

static Moment take_all(Exact *exact, json_t *object)
{
    Counters counters = {.epoch = COUNT_NONE,
                         .step = COUNT_NONE,
                         .batch = COUNT_NONE,
                         .name = exact->names->counter,
                         .named = exact->named};
    double value;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (read_number(json_object_iter_value(at), &value))
            take(exact, json_object_iter_key(at), value, &counters);
    exact->named = counters.named;
    if (counters.name)
        return (Moment){MAX(counters.named, 0), COUNT_NONE, counters.named != COUNT_NONE};
    bool has_epoch = counters.epoch != COUNT_NONE;
    double step = has_epoch && counters.step == COUNT_NONE ? counters.batch : counters.step;
    return (Moment){counters.epoch, step, has_epoch || step != COUNT_NONE};
}

bool exact_read(Exact *exact, const Frame *frame, Reading *reading)
{
    /* The tag may follow what an unfinished line or a bar has left. */
    bool may_be = frame->end > frame->text && (frame->end[-1] == '}' || frame->end[-1] == '"');
    const char *at = may_be ? strstr(frame->text, EXACT_TAG) : NULL;
    if (!at)
        return false;
    at += strlen(EXACT_TAG);
    bool is_failure = g_str_has_prefix(at, FAILURE_OPENING);
    json_auto_t *json = json_loads(at + (is_failure ? strlen(FAILURE_OPENING) : 0),
                                   JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    if (is_failure ? !json_is_string(json) : !json_is_object(json))
        return false;

    g_array_set_size(exact->sightings, 0);
    Moment moment = {COUNT_NONE, COUNT_NONE, false};
    if (is_failure) {
        g_autofree char *start = g_strndup(json_string_value(json), FAILURE_BYTES_MAX);
        g_free(exact->failure);
        exact->failure = text_printable(start);
    } else {
        moment = take_all(exact, json);
    }
    *reading = (Reading){moment, (const Sighting *)exact->sightings->data, exact->sightings->len};
    return true;
}
