#include "support.h"

#include "base/number.h"

#include <string.h>

MetricReader *reader_for(const char *name, const char *pattern)
{
    return metric_reader_new(&(MetricWanted){name, pattern, false}, 1, NULL);
}

void feed(MetricReader *reader, Stream stream, const char *text)
{
    metric_reader_feed(reader, stream, text, strlen(text));
}

char *curve_text(const MetricReader *reader)
{
    g_autofree char *rivals = metric_reader_rivals(reader, 0);
    GString *text = g_string_new(rivals);
    MetricSeries series = metric_reader_series(reader, 0);
    for (guint i = 0; i < series.length; i++)
        g_string_append_printf(text, "%s%s:%s", i > 0 ? " " : "",
                               number_exact(series.curve[i].step).text,
                               number_exact(series.curve[i].value).text);
    return g_string_free(text, false);
}

char *json_text(const MetricReader *reader)
{
    GString *text = g_string_new(NULL);
    metric_reader_put_json(reader, text);
    return g_string_free(text, false);
}
