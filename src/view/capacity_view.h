/* What an experiment holds and waits for. This asks its tuner, and so may block. */
#pragma once

#include "store/reader.h"

#include <jansson.h>

/* The object of GET /api/experiments/NAME/capacity. */
json_t *capacity_view(const Experiment *experiment, const Tally *tally);
