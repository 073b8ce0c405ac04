/* Output that is huge, cut anywhere, or not text at all. */
#include "support.h"

#include "metrics/frames.h"
#include "metrics/names.h"

#include <jansson.h>
#include <string.h>

typedef struct {
    CurvePoint points[CURVE_POINTS_MAX];
    guint length;
} Mirror;

static void follow(Mirror *mirror, MetricReader *reader)
{
    MetricSeries series = metric_reader_series(reader, 0);
    if (series.changed) {
        g_assert_cmpuint(series.changed_from, <=, series.length);
        for (guint i = series.changed_from; i < series.length; i++)
            mirror->points[i] = series.curve[i];
        mirror->length = series.length;
    }
    metric_reader_mark_seen(reader);
    g_assert_cmpmem(mirror->points, mirror->length * sizeof(CurvePoint), series.curve,
                    series.length * sizeof(CurvePoint));
}

static GString *jumble(GRand *random, int count)
{
    static const char *const parts[] = {
        "loss=", "loss: ", "val ",     "train ",    "epoch=",  "Epoch ",    "step ",
        "1",     "2",      "0.5",      "e",         "-",       " ",         " ",
        "\n",    "\n",     "\r",       "\b",        "\t",      "\033[A",    "\033[1m",
        "\033]", "{",      "}",        "\"",        "'",       "\"a\": {",  "[",
        "]",     "(",      ")",        ",",         ":",       "/",         "|",
        "│",     "é",      "−",        "nan",       "tensor(", ".",         "Namespace(",
        "at ",   "=val",   "loss=3\n", "x=1 y:\n ", "loss ",   "is ",       "fold ",
        "Best ", "done ",  " -> ",     " * ",       "min ",    "aWarning: "};
    GString *text = g_string_new(NULL);
    while (count-- > 0) {
        if (g_rand_int_range(random, 0, 30) == 0)
            g_string_append_c(text, (char)g_rand_int(random));
        else
            g_string_append(text, parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))]);
    }
    return text;
}

static void check_cuttings(GRand *random, const GString *text, const char *pattern, int piece_max)
{
    g_autoptr(MetricReader) whole = reader_for("loss", pattern);
    g_autoptr(MetricReader) cut = reader_for("loss", pattern);
    g_autofree Mirror *mirror = g_new0(Mirror, 1);
    metric_reader_feed(whole, STREAM_OUT, text->str, text->len);
    for (size_t at = 0, size; at < text->len; at += size) {
        size = g_rand_int_range(random, 1, piece_max);
        size = MIN(size, text->len - at);
        metric_reader_feed(cut, STREAM_OUT, text->str + at, size);
        follow(mirror, cut);
    }
    metric_reader_finish(whole);
    metric_reader_finish(cut);
    follow(mirror, cut);

    g_autofree char *curve = curve_text(whole);
    g_autofree char *json = json_text(whole);
    assert_text(curve_text(cut), curve);
    assert_text(json_text(cut), json);
    for (guint i = 1; i < mirror->length; i++)
        g_assert_cmpfloat(mirror->points[i].step, >, mirror->points[i - 1].step);
    json_t *parsed = json_loads(json, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, NULL);
    g_assert_nonnull(parsed);
    json_decref(parsed);
}

static void test_any_cutting_of_any_bytes(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) text = jumble(random, 1500);
        check_cuttings(random, text, round % 8 ? NULL : "loss.(\\S+)", 40);
    }
    g_autoptr(GString) line = jumble(random, 4 * LINE_BYTES_MAX);
    g_strdelimit(line->str, "\n\r\b\033", ' ');
    check_cuttings(random, line, NULL, 9000);
}

static void test_thinning(void)
{
    enum { REPORTS = 4 * CURVE_POINTS_MAX + 3 };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(GString) text = g_string_new(NULL);
    for (int step = 0; step < REPORTS; step++)
        g_string_append_printf(text, "step=%d loss=%d\n", step, step == 777 ? -1 : step);
    g_string_append(text, "step=0 loss=5\nstep=3 loss=6\n");
    check_cuttings(random, text, NULL, 4000);

    g_autoptr(MetricReader) reader = reader_for("loss", NULL);
    feed(reader, STREAM_OUT, text->str);
    MetricSeries series = metric_reader_series(reader, 0);
    g_assert_cmpuint(series.reports, ==, REPORTS);
    g_assert_cmpfloat(series.best, ==, -1);
    g_assert_cmpfloat(series.last, ==, 6);
    g_assert_cmpuint(series.length, ==, CURVE_POINTS_MAX / 2 + 2);
    for (guint i = 1; i + 1 < series.length; i++)
        g_assert_cmpfloat(series.curve[i].value, ==, 8 * i);
    g_assert_cmpfloat(series.curve[series.length - 1].step, ==, REPORTS - 1);
}

static void test_a_long_line_cuts_nothing(void)
{
    const size_t seams[] = {LINE_BYTES_MAX - PIECE_MARGIN_BYTES, LINE_BYTES_MAX,
                            LINE_BYTES_MAX + PIECE_MARGIN_BYTES};
    g_autoptr(MetricReader) reader = reader_for("loss", NULL);
    g_autofree char *filler = g_strnfill(2 * LINE_BYTES_MAX, 'x');
    for (size_t seam = 0; seam < G_N_ELEMENTS(seams); seam++) {
        for (size_t shift = 0; shift < 40; shift++) {
            metric_reader_reset(reader);
            metric_reader_feed(reader, STREAM_OUT, filler, seams[seam] - shift);
            feed(reader, STREAM_OUT, ", val_loss=9, loss=0.123456, ");
            feed(reader, STREAM_OUT, filler);
            feed(reader, STREAM_OUT, "loss=8, loss=2\n");
            assert_text(curve_text(reader), "1:0.123456 2:2");
        }
    }
}

static void test_bytes_that_are_not_text(void)
{
    static const char bytes[] = "\0\1\xff\xfeloss=1\n\x80\0loss=2\0\n\033[\nloss=3\n";
    g_autoptr(MetricReader) reader = reader_for("loss", NULL);
    metric_reader_feed(reader, STREAM_ERR, bytes, sizeof bytes - 1);
    assert_text(curve_text(reader), "1:1 2:2 3:3");
}

static void test_endless_names(void)
{
    g_autoptr(MetricReader) reader = reader_for("loss", NULL);
    for (int i = 0; i < 10 * NAMES_MAX; i++) {
        g_autofree char *line = g_strdup_printf("name%d=1 run%d loss=2\n", i, i);
        feed(reader, STREAM_OUT, line);
    }
    feed(reader, STREAM_OUT, "loss=3\n");
    assert_text(curve_text(reader), "1:3");
    g_autofree char *json = json_text(reader);
    g_assert_nonnull(strstr(json, "\"name0\""));
    g_assert_null(strstr(json, "\"name300\""));
}

static void test_a_pattern_that_never_ends(void)
{
    g_autoptr(MetricReader) reader = reader_for("loss", "(?:a+)+b(\\d)");
    const char *trap = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab\n";
    feed(reader, STREAM_OUT, trap);
    feed(reader, STREAM_OUT, "ab1\n");
    assert_text(curve_text(reader), "1:1");
    for (int i = 0; i < 100000; i++)
        feed(reader, STREAM_OUT, trap);
    assert_text(curve_text(reader), "");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/metrics/any-cutting-of-any-bytes", test_any_cutting_of_any_bytes);
    g_test_add_func("/metrics/thinning", test_thinning);
    g_test_add_func("/metrics/a-long-line-cuts-nothing", test_a_long_line_cuts_nothing);
    g_test_add_func("/metrics/bytes-that-are-not-text", test_bytes_that_are_not_text);
    g_test_add_func("/metrics/endless-names", test_endless_names);
    g_test_add_func("/metrics/a-pattern-that-never-ends", test_a_pattern_that_never_ends);
    return g_test_run();
}
