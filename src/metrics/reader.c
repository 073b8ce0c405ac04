/* Bytes become frames (frames.c), frames become named values (scanner.c), and the wanted ones among
 * those become curves (objective.c). */
#include "metrics/reader.h"

#include "base/json.h"
#include "metrics/exact.h"
#include "metrics/objective.h"

#include <math.h>
#include <string.h>

#define LOGGED_TAG "[besom-logged]"
enum { LOGGED_NAME_BYTES_MAX = 256 };

typedef struct {
    MetricReader *reader;
    Stream stream;
    Scanner *scanner; /* NULL until it is needed: it is large, and a remote job has one stream */
    Frames frames;
} Channel;

struct MetricReader {
    GStringChunk *strings;
    MetricWanted *wanted;
    Objective *objectives;
    guint n_wanted;
    bool has_pattern, ignores_text;
    double logged_count; /* the last logged value of the counter; negative before the first */
    Names names;
    Exact exact;
    Channel channels[STREAM_COUNT];
};

MetricReader *metric_reader_new(const MetricWanted *wanted, guint n_wanted, const char *counter)
{
    MetricReader *reader = g_new0(MetricReader, 1);
    reader->strings = g_string_chunk_new(1);
    reader->wanted = g_memdup2(wanted, n_wanted * sizeof *wanted);
    reader->objectives = g_new(Objective, n_wanted);
    reader->n_wanted = n_wanted;
    for (guint i = 0; i < n_wanted; i++) {
        MetricWanted *own = &reader->wanted[i];
        own->name = g_string_chunk_insert(reader->strings, own->name);
        if (own->pattern) {
            own->pattern = g_string_chunk_insert(reader->strings, own->pattern);
            reader->has_pattern = true;
        }
        objective_init(&reader->objectives[i], own);
    }
    names_init(&reader->names, reader->wanted, n_wanted,
               counter ? g_string_chunk_insert(reader->strings, counter) : NULL);
    exact_init(&reader->exact, &reader->names);
    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        Channel *channel = &reader->channels[stream];
        channel->reader = reader;
        channel->stream = stream;
    }
    metric_reader_reset(reader);
    return reader;
}

void metric_reader_free(MetricReader *reader)
{
    if (!reader)
        return;
    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        g_clear_pointer(&reader->channels[stream].scanner, scanner_free);
        frames_clear(&reader->channels[stream].frames);
    }
    for (guint i = 0; i < reader->n_wanted; i++)
        objective_clear(&reader->objectives[i]);
    exact_clear(&reader->exact);
    names_clear(&reader->names);
    g_free(reader->objectives);
    g_free(reader->wanted);
    g_string_chunk_free(reader->strings);
    g_free(reader);
}

void metric_reader_ignore_text(MetricReader *reader)
{
    if (reader->ignores_text)
        return;
    reader->ignores_text = true;
    names_reset(&reader->names);
    exact_reset(&reader->exact);
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        if (reader->channels[stream].scanner)
            scanner_reset(reader->channels[stream].scanner);
    for (guint i = 0; i < reader->n_wanted; i++)
        if (!reader->wanted[i].pattern)
            objective_start_over(&reader->objectives[i]);
}

void metric_reader_take(MetricReader *reader, const char *name, const char *alias, double epoch,
                        double step, double value)
{
    Name *entry = names_enter(&reader->names, name, 0);
    for (guint i = 0; i < reader->n_wanted; i++) {
        const MetricWanted *wanted = &reader->wanted[i];
        if (wanted->pattern ||
            (strcmp(wanted->name, name) != 0 && strcmp(wanted->name, alias) != 0))
            continue;
        entry = entry ? entry : names_enter(&reader->names, wanted->name, 0);
        objective_take(&reader->objectives[i], entry,
                       &(Moment){epoch, step, epoch >= 0 || step >= 0}, value);
    }
    if (entry)
        entry->value = value;
}

const char *metric_reader_counter(const MetricReader *reader)
{
    return reader->names.counter;
}

/* Such values count in reports, unless the user has named a counter. */
static void read_logged(MetricReader *reader, const char *line)
{
    const char *counter = reader->names.counter;
    g_auto(GStrv) pairs = g_strsplit(line, "\t", -1);
    metric_reader_ignore_text(reader);
    for (int pass = 0; pass < 2; pass++) { /* the counter may come last */
        for (char **pair = pairs; *pair; pair++) {
            const char *equals = strrchr(*pair, '=');
            if (!equals || equals == *pair || equals - *pair > LOGGED_NAME_BYTES_MAX)
                continue;
            g_autofree char *name = g_utf8_make_valid(*pair, equals - *pair);
            double value = g_ascii_strtod(equals + 1, NULL);
            if (pass == 0 && g_strcmp0(name, counter) == 0 && isfinite(value) && value >= 0)
                reader->logged_count = value;
            if (pass == 1)
                metric_reader_take(reader, name, name, reader->logged_count, -1, value);
        }
    }
}

static void frame_cb(const Frame *frame, void *data)
{
    Channel *channel = data;
    MetricReader *reader = channel->reader;
    if (frame->text[0] == '[' && g_str_has_prefix(frame->text, LOGGED_TAG)) {
        read_logged(reader, frame->text);
        return;
    }
    Reading reading;
    Frame line;
    bool is_exact = exact_read(&reader->exact, frame, &reading);
    if (is_exact) {
        line = *frame; /* also where it was written over a bar */
        line.kind = FRAME_LINE;
        frame = &line;
    } else if (reader->ignores_text && !reader->has_pattern) {
        return;
    } else {
        if (!channel->scanner)
            channel->scanner = scanner_new(&reader->names);
        reading = scanner_read(channel->scanner, frame, reader->has_pattern);
    }
    for (guint i = 0; i < reader->n_wanted; i++)
        if (is_exact || !reader->ignores_text || reader->wanted[i].pattern)
            objective_read(&reader->objectives[i], channel->stream, frame, &reading);
}

void metric_reader_reset(MetricReader *reader)
{
    reader->ignores_text = false;
    reader->logged_count = -1;
    names_reset(&reader->names);
    exact_reset(&reader->exact);
    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        Channel *channel = &reader->channels[stream];
        if (channel->scanner)
            scanner_reset(channel->scanner);
        frames_start(&channel->frames, frame_cb, channel);
    }
    for (guint i = 0; i < reader->n_wanted; i++)
        objective_reset(&reader->objectives[i]);
}

void metric_reader_feed(MetricReader *reader, Stream stream, const char *bytes, size_t size)
{
    frames_feed(&reader->channels[stream].frames, bytes, size);
    for (guint i = 0; i < reader->n_wanted; i++)
        curve_settle(&reader->objectives[i].curve);
}

void metric_reader_finish(MetricReader *reader)
{
    frames_finish(&reader->channels[STREAM_ERR].frames);
    frames_finish(&reader->channels[STREAM_OUT].frames);
    for (guint i = 0; i < reader->n_wanted; i++) {
        objective_release(&reader->objectives[i]);
        curve_settle(&reader->objectives[i].curve);
    }
}

MetricSeries metric_reader_series(const MetricReader *reader, guint index)
{
    return reader->objectives[index].curve.series;
}

void metric_reader_mark_seen(MetricReader *reader)
{
    for (guint i = 0; i < reader->n_wanted; i++)
        curve_mark_seen(&reader->objectives[i].curve);
}

const char *metric_reader_failure(const MetricReader *reader)
{
    return reader->exact.failure;
}

char *metric_reader_rivals(const MetricReader *reader, guint index)
{
    return objective_rivals(&reader->objectives[index]);
}

/* The index of the first wanted metric of that name, or n_wanted. */
static guint find_wanted(const MetricReader *reader, const char *name)
{
    guint index = 0;
    while (index < reader->n_wanted && strcmp(reader->wanted[index].name, name) != 0)
        index++;
    return index;
}

bool metric_reader_wants(const MetricReader *reader, const char *name)
{
    return find_wanted(reader, name) < reader->n_wanted;
}

static void put_objective(const Objective *objective, GString *out)
{
    if (objective->curve.series.reports == 0)
        return;
    json_put_key(out, objective->wanted->name);
    json_put_number(out, objective->curve.series.last);
}

/* A wanted name always stands for its series, whichever name or pattern fed that. */
void metric_reader_put_json(const MetricReader *reader, GString *out)
{
    g_autofree bool *written = g_new0(bool, reader->n_wanted);
    g_string_append_c(out, '{');
    for (guint i = 0; i < reader->names.list->len; i++) {
        const Name *name = reader->names.list->pdata[i];
        const char *key = names_shortest(&reader->names, name);
        guint index = find_wanted(reader, key);
        if (index < reader->n_wanted) {
            put_objective(&reader->objectives[index], out);
            written[index] = true;
        } else {
            json_put_key(out, key);
            json_put_number(out, name->value);
        }
    }
    for (guint i = 0; i < reader->n_wanted; i++)
        if (!written[i] && find_wanted(reader, reader->wanted[i].name) == i)
            put_objective(&reader->objectives[i], out);
    g_string_append_c(out, '}');
}
