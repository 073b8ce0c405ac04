/* How a run stands, and what it found. */
#pragma once

#include "store/reader.h"

/* For one objective: the best score and its parameters, how it compares with the defaults, and its
 * command. For several: the first `most` of the front, as a table. Nothing when it is empty. */
bool results_print_front(const Experiment *experiment, const GArray *front, guint most,
                         GError **error);

/* "digits finished after 58s: the budget of 50 trials is spent", and the counts. */
void results_print_standing(const Experiment *experiment, const Tally *tally);
