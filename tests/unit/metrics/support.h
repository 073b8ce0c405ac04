#pragma once

#include "metrics/reader.h"

/* A reader of one metric, to be minimised. */
MetricReader *reader_for(const char *name, const char *pattern);
void feed(MetricReader *reader, Stream stream, const char *text);

/* The first series as "1:0.5 2:0.4", or else its rivals. The caller frees it. */
char *curve_text(const MetricReader *reader);
char *json_text(const MetricReader *reader);

#define assert_text(call, expected)                                                                \
    do {                                                                                           \
        g_autofree char *actual = call;                                                            \
        g_assert_cmpstr(actual, ==, expected);                                                     \
    } while (0)
