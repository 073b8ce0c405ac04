/* A loss is a score turned so that lower is better. */
#pragma once

#include "base/number.h"
#include "spec/spec.h"

/* It also turns a loss back into a score. */
static inline double loss_of(const Spec *spec, guint objective, double score)
{
    return spec->objectives[objective].maximize ? -score : score;
}

/* Sorts one or more `losses`, and returns the median of those above the least, however many tie for
 * that. The least, if all do. */
static inline double loss_typical(double *losses, guint count)
{
    number_sort(losses, count);
    guint n_least = 1;
    while (n_least + 1 < count && losses[n_least] == losses[0])
        n_least++;
    return losses[(n_least + count - 1) / 2];
}
