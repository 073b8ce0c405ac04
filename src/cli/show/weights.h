/* The advice that follows from which parameters matter. */
#pragma once

#include "store/reader.h"

/* A note for each parameter that matters, and that all of `front` has at one edge of its range. */
bool weights_print_edges(const Experiment *experiment, const GArray *front, GError **error);
