/* How to run a trial's command again by hand. */
#pragma once

#include "store/reader.h"

/* A line for a shell, in the current folder if `is_for_here`, and else in any. It is safe to print
 * and to copy: its only control characters are tabs and newlines. The caller frees it. */
char *command_line_of(const Experiment *experiment, const TrialRecord *record, bool is_for_here);
