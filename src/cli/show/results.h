/* What a run found, and what went wrong with it. */
#pragma once

#include "store/reader.h"

#include <stdio.h>

/* The trial's score and parameters, how it compares with the defaults, and its command. */
bool results_print_best(const Experiment *experiment, guint trial, GError **error);
/* A line for a shell that runs the trial's command again. The caller frees it. */
char *results_command_line(const Experiment *experiment, const TrialRecord *record);

/* "digits finished after 58s: the budget of 50 trials is spent", and the counts. */
void results_print_standing(const Experiment *experiment, const Tally *tally);

/* To standard error: why the trial failed, and the end of its output or the metrics it gave. */
bool results_explain_failure(const Experiment *experiment, guint trial, GError **error);
