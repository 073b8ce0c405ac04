/* What stopping trials early has saved, or would have. */
#pragma once

#include "store/reader.h"

/* One line, or none when the trials have no curves to speak of. */
bool savings_print(const Experiment *experiment, const Tally *tally, GError **error);
