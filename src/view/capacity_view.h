/* What an experiment holds and waits for. These ask its tuner, and so may block. */
#pragma once

#include "store/reader.h"

#include <jansson.h>

/* As the reply to "why" in runner/requests.h. */
json_t *capacity_view_waits(const Experiment *experiment, const Tally *tally);
/* The object of GET /api/experiments/NAME/capacity. */
json_t *capacity_view(const Experiment *experiment, const Tally *tally);
