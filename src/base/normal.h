#pragma once

#include <glib.h>
#include <math.h>

/* The share of a standard normal distribution that lies below `z`. */
static inline double normal_below(double z)
{
    return erfc(-z / G_SQRT2) / 2;
}
