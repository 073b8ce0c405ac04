/* What went wrong with a trial, and what its user might do about it. */
#pragma once

#include "store/reader.h"

/* To standard error: why it failed, and the end of its output or the metrics that it gave. */
bool failure_explain(const Experiment *experiment, guint trial, GError **error);
