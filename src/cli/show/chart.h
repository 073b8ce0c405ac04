/* A few lines that show each result, in order of arrival, under the best so far. */
#pragma once

#include "cli/show/style.h"

enum { CHART_COLUMNS = 60, CHART_ROWS = 5 };

/* Start from zeros, with `objective` set. When the columns are full, neighbours merge. */
typedef struct {
    const Objective *objective;
    double columns[CHART_COLUMNS]; /* the best of the results that each stands for */
    guint doublings;
    guint64 n_results;
} Chart;

void chart_add(Chart *chart, double score);
/* Appends CHART_ROWS lines, or none until there is something to see. */
void chart_draw(const Chart *chart, const Style *style, GString *out);
