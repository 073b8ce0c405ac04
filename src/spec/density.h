/* Ranges whose values are not equally likely. Searchers see such a range through its distribution
 * function, so they look closest where it is densest. Private to spec/. */
#pragma once

#include "spec/space.h"

/* The value below which a share `unit` of the draws lie, before any rounding to a step. */
double density_quantile(const Density *density, double unit);
/* The inverse of that. */
double density_share_below(const Density *density, double value);
/* As param_gap. Shares will not do, since they stop at the ends. */
double density_gap(const Density *density, double from, double to);
/* What the last digit of `value` should be worth to resolve `share` of the density's own scale. */
double density_quantum(const Density *density, double value, double share);
