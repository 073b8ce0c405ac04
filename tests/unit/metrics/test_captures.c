/* Real frameworks' output, against the values that they held in memory. */
#include "support.h"

#include <jansson.h>
#include <math.h>

typedef struct {
    const char *program;
    double precision; /* of the digits that it prints */
} Capture;

static const Capture captures[] = {
    {"keras", 1e-4},        {"lightgbm", 1e-6}, {"lightning", 1e-4},
    {"transformers", 1e-4}, {"xgboost", 1e-5},
};

static char *load(const Capture *capture, const char *ending)
{
    const char *shared = g_getenv("BESOM_SHARED");
    g_autofree char *path =
        g_strconcat(shared ? shared : "", "/inputs/output/", capture->program, ending, NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static void assert_true_so_far(const MetricReader *reader, const json_t *values, double precision)
{
    MetricSeries series = metric_reader_series(reader, 0);
    g_assert_cmpuint(series.length, <=, json_array_size(values));
    for (guint i = 0; i < series.length; i++) {
        double truth = json_number_value(json_array_get(values, i));
        g_assert_cmpfloat(fabs(series.curve[i].value - truth), <=, precision / 2);
        g_assert_cmpfloat(series.curve[i].step, ==, series.curve[0].step + i);
    }
}

static void test_capture(const void *data)
{
    const Capture *capture = data;
    g_autofree char *facts = load(capture, ".json");
    g_autofree char *out = load(capture, ".stdout");
    g_autofree char *err = load(capture, ".stderr");
    if (!facts) {
        g_assert_null(g_getenv("CI"));
        g_test_skip("the capture is not under BESOM_SHARED");
        return;
    }
    json_t *truth = json_loads(facts, 0, NULL);
    const json_t *values = json_object_get(truth, "values");
    g_autoptr(MetricReader) reader =
        reader_for(json_string_value(json_object_get(truth, "metric")), NULL);
    for (Stream first = 0; first < STREAM_COUNT; first++) {
        metric_reader_reset(reader);
        for (Stream turn = 0; turn < STREAM_COUNT; turn++) {
            Stream stream = (first + turn) % STREAM_COUNT;
            /* A stopping rule may look at any time, and must never see a stale value. */
            for (const char *at = stream == STREAM_OUT ? out : err; *at; at++) {
                metric_reader_feed(reader, stream, at, 1);
                assert_true_so_far(reader, values, capture->precision);
            }
        }
        g_assert_cmpuint(metric_reader_series(reader, 0).reports, >=, json_array_size(values) - 1);
        metric_reader_finish(reader);
        g_assert_cmpuint(metric_reader_series(reader, 0).reports, ==, json_array_size(values));
        assert_true_so_far(reader, values, capture->precision);
    }
    json_decref(truth);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(captures); i++) {
        g_autofree char *path = g_strconcat("/metrics/capture/", captures[i].program, NULL);
        g_test_add_data_func(path, &captures[i], test_capture);
    }
    return g_test_run();
}
