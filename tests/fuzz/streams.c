/* What a trial prints, and its TensorBoard event files. Both must give the same result however the
 * bytes are cut into pieces. */
#include "fuzz.h"

#include "metrics/board.h"
#include "metrics/frames.h"

#include <math.h>
#include <string.h>

static const MetricWanted wanted[] = {
    {"loss", NULL, false},
    {"val/acc", NULL, true},
    {"score", "got (\\S+)", true},
};

static MetricReader *new_reader(size_t size)
{
    return metric_reader_new(wanted, G_N_ELEMENTS(wanted), size % 8 ? NULL : "timesteps");
}

static void put_series(GString *out, MetricSeries series, bool maximize)
{
    require(series.length <= CURVE_POINTS_MAX && series.length <= series.reports &&
                series.changed_from <= series.length && !isinf(series.best),
            "%u points", series.length);
    g_string_append_printf(out, "\n%d %a %a:", (int)series.reports, series.last, series.best);
    for (guint i = 0; i < series.length; i++) {
        CurvePoint point = series.curve[i];
        require(isfinite(point.step) && (i == 0 || point.step > series.curve[i - 1].step),
                "point %u is at %g", i, point.step);
        require(!isfinite(point.value) ||
                    (maximize ? point.value <= series.best : point.value >= series.best),
                "%g beats %g", point.value, series.best);
        g_string_append_printf(out, " %a=%a", point.step, point.value);
    }
}

/* All that the reader knows, as text. */
static char *sum_up(MetricReader *reader)
{
    GString *out = g_string_new(NULL);
    metric_reader_finish(reader);
    metric_reader_put_json(reader, out);
    require_json(out->str);
    if (g_str_equal(out->str, "{}") && !metric_reader_failure(reader))
        fuzz_note_refusal("nothing is read from it");
    for (guint i = 0; i < G_N_ELEMENTS(wanted); i++) {
        put_series(out, metric_reader_series(reader, i), wanted[i].maximize);
        g_autofree char *rivals = metric_reader_rivals(reader, i);
        g_string_append(out, rivals ? rivals : "");
    }
    g_string_append(out, metric_reader_failure(reader) ? metric_reader_failure(reader) : "");
    require(g_utf8_validate(out->str, -1, NULL), "%s", out->str);
    return g_string_free(out, FALSE);
}

/* Byte 1 switches between the two streams. The first byte 2 stands for nearly a whole piece of a
 * long line, which no input has room for. */
static char *read_output(MetricReader *reader, const char *input, size_t size, GRand *cuts)
{
    g_autoptr(GString) output = g_string_new_len(input, size);
    const char *filler = memchr(input, 2, size);
    if (filler) {
        g_autofree char *spaces = g_strnfill(LINE_BYTES_MAX - 32, ' ');
        g_string_insert(g_string_erase(output, filler - input, 1), filler - input, spaces);
    }
    Stream stream = STREAM_OUT;
    for (const char *at = output->str, *end = at + output->len; at < end; at++, stream = !stream) {
        const char *stop = memchr(at, 1, end - at);
        for (size_t left = (stop ? stop : end) - at, piece; left > 0; at += piece, left -= piece) {
            piece = cuts ? fuzz_piece(cuts, left) : left;
            metric_reader_feed(reader, stream, at, piece);
        }
    }
    return sum_up(reader);
}

void fuzz_metrics(const char *input, size_t size)
{
    g_autoptr(MetricReader) reader = new_reader(size);
    g_autoptr(GRand) cuts = fuzz_random(input, size);
    g_autofree char *whole = read_output(reader, input, size, NULL);
    metric_reader_reset(reader);
    g_autofree char *pieces = read_output(reader, input, size, cuts);
    require_same(whole, pieces);
}

static void put_checked(GByteArray *file, const void *bytes, size_t size)
{
    guint32 checksum = GUINT32_TO_LE(events_checksum(bytes, size));
    g_byte_array_append(file, bytes, size);
    g_byte_array_append(file, (guint8 *)&checksum, sizeof checksum);
}

/* Each part up to a "|" is an event, and gets its length and checksums. One that starts with "L" is
 * a length with its checksum alone, and one with "R" stays as it is. */
static GByteArray *frame_events(const char *input, size_t size)
{
    GByteArray *file = g_byte_array_new();
    for (const char *at = input, *end = input + size; at < end;) {
        const char *bar = memchr(at, '|', end - at);
        size_t length = (bar ? bar : end) - at;
        if (*at == 'R') {
            g_byte_array_append(file, (const guint8 *)at + 1, length - 1);
        } else if (*at == 'L') {
            put_checked(file, at + 1, length - 1);
        } else {
            put_checked(file, &(guint64){GUINT64_TO_LE(length)}, sizeof(guint64));
            put_checked(file, at, length);
        }
        at += length + 1;
    }
    return file;
}

static char *read_events(MetricReader *reader, const GByteArray *bytes, GRand *cuts)
{
    static const char *const folders[] = {"", "val", "loss_val", "\xff"};
    Board *board = board_new(reader);
    BoardFile *file = board_add_file(board, folders[bytes->len % G_N_ELEMENTS(folders)]);
    for (size_t at = 0, piece; at < bytes->len; at += piece) {
        piece = cuts ? fuzz_piece(cuts, bytes->len - at) : bytes->len;
        events_feed(board_file_events(file), bytes->data + at, piece);
    }
    board_file_release(file);
    board_free(board);
    return sum_up(reader);
}

void fuzz_events(const char *input, size_t size)
{
    g_autoptr(MetricReader) reader = new_reader(size);
    g_autoptr(GRand) cuts = fuzz_random(input, size);
    g_autoptr(GByteArray) bytes = frame_events(input, size);
    g_autofree char *whole = read_events(reader, bytes, NULL);
    metric_reader_reset(reader);
    g_autofree char *pieces = read_events(reader, bytes, cuts);
    require_same(whole, pieces);
}
