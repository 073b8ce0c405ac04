/* Trials as CSV that a spreadsheet can open without running anything in it. */
#pragma once

#include "store/reader.h"

bool csv_print_trials(const Experiment *experiment, TrialQuery query, GError **error);
