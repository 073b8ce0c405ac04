#include "cli/show/chart.h"

#include "base/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The scale leaves out the worst results, or one diverged trial would flatten all the others. */
static const double SHOWN_SHARE = 0.8;

static double better(const Chart *chart, double a, double b)
{
    return score_beats(chart->objective, a, b) ? a : b;
}

void chart_add(Chart *chart, double score)
{
    if (chart->n_results >> chart->doublings == CHART_COLUMNS) {
        for (size_t i = 0; i < CHART_COLUMNS / 2; i++)
            chart->columns[i] = better(chart, chart->columns[2 * i], chart->columns[2 * i + 1]);
        chart->doublings++;
    }
    guint64 column = chart->n_results >> chart->doublings;
    bool is_first = column << chart->doublings == chart->n_results++;
    chart->columns[column] = better(chart, score, is_first ? NAN : chart->columns[column]);
}

static int row_of(double score, double low, double high)
{
    double from_top = (high / 2 - score / 2) / (high / 2 - low / 2);
    return (int)lround(CLAMP(from_top, 0, 1) * (CHART_ROWS - 1));
}

void chart_draw(const Chart *chart, const Style *style, GString *out)
{
    if (chart->n_results < 2)
        return;
    size_t count = ((chart->n_results - 1) >> chart->doublings) + 1;
    double sorted[CHART_COLUMNS];
    memcpy(sorted, chart->columns, count * sizeof *sorted);
    number_sort(sorted, count);
    size_t span = (size_t)ceil(SHOWN_SHARE * (double)(count - 1));
    size_t first = chart->objective->maximize ? count - 1 - span : 0;
    double low = sorted[first], high = sorted[first + span];
    if (low / 2 == high / 2)
        return;

    for (int row = 0; row < CHART_ROWS; row++) {
        NumberText label = number_brief(row == 0 ? high : low);
        bool has_label = row == 0 || row == CHART_ROWS - 1;
        g_string_append_printf(out, "%s%11.11s %s%s", style->faint, has_label ? label.text : "",
                               has_label ? "┤" : "│", style->off);
        double best = NAN;
        for (size_t i = 0; i < count; i++) {
            double score = chart->columns[i];
            bool is_record = score_beats(chart->objective, score, best);
            best = is_record ? score : best;
            if (row_of(best, low, high) == row)
                g_string_append_printf(out, "%s%s%s", style->good, is_record ? "●" : "─",
                                       style->off);
            else
                g_string_append(out, row_of(score, low, high) == row ? "·" : " ");
        }
        g_string_append_c(out, '\n');
    }
}
