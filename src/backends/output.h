/* Takes in an attempt's output, wherever it ran: logs it, reads its metrics, and paces reports. */
#pragma once

#include "backends/backend.h"
#include "metrics/reader.h"

typedef struct Output Output;

/* One for each objective. They borrow from `spec`. */
void output_wanted(const Spec *spec, MetricWanted wanted[OBJECTIVES_MAX]);

Output *output_new(const MetricWanted *wanted, guint n_wanted, const char *counter);
/* For the objectives of `spec`. */
Output *output_for(const Spec *spec);
void output_free(Output *output);

/* From now on, a worker may say as it starts that it makes its trials' folders when it needs them.
 * Its trials then get a log only if they print more than one exact report. */
void output_allow_sparing(Output *output);

/* Makes the trial's folders and opens its log. */
bool output_begin(Output *output, const Launch *launch, GError **error);
/* For an adopted attempt, whose output comes again from its start: cuts that from the log. */
void output_rewind(Output *output, const Launch *launch);
void output_feed(Output *output, Stream stream, const char *bytes, size_t size);
/* Output that is not to be read for metrics. */
void output_log(Output *output, const char *bytes, size_t size);
/* For values that come by another way. Call output_on_logged once it has taken some. */
MetricReader *output_reader(Output *output);
void output_on_logged(Output *output);
/* A line of besom's own, for the log alone. */
void output_remark(Output *output, const char *remark);
/* For output that should be at its end: whether every objective or a failure has been printed, and
 * nothing suggests that more lies in a buffer. */
bool output_seems_complete(Output *output);
/* Adds to `outcome` what the output tells of it, which lasts until the next attempt. */
void output_end(Output *output, Outcome *outcome);

/* How many points the first objective's curve has had. */
guint64 output_count_reports(const Output *output);
/* The steady time at which a report is due; INFINITY while nothing was printed since the last. */
double output_report_due_s(const Output *output);
/* It lasts until the next call on `output`. */
const Report *output_report(Output *output);
