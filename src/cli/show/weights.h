/* Which parameters matter in an experiment, and the advice that follows. */
#pragma once

#include "search/importance.h"
#include "store/reader.h"

/* For one objective, going by at most `most` of the results, taken evenly. */
Importance weights_of(const Spec *spec, const Results *results, guint objective, guint most);

/* A note for each parameter that matters, and that all of `front` has at one edge of its range. */
bool weights_print_edges(const Experiment *experiment, const GArray *front, GError **error);
