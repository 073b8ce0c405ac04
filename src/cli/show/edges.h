/* The advice to widen a range. */
#pragma once

#include "store/reader.h"

/* A note for each parameter that matters, and that all of `front` has at one edge of its range. */
bool edges_print(const Experiment *experiment, const GArray *front, GError **error);
