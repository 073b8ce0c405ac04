/* Paces work that recurs, so that it takes only a share of the time however large it grows. */
#pragma once

#include "base/clock.h"

typedef struct {
    double took_s; /* the last time */
} Chore;

/* The rest that is due after a turn that has just ended. One slow turn may have been a stall of the
 * machine, so it takes two in a row to earn a long rest. */
static inline double chore_rest_s(Chore *chore, double began_s, double share_max)
{
    double before_s = chore->took_s;
    chore->took_s = clock_steady_s() - began_s;
    return MIN(before_s, chore->took_s) / share_max;
}
