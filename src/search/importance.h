/* Which parameters matter, judged from results alone. */
#pragma once

#include "spec/space.h"

enum { IMPORTANCE_RESULTS_MIN = 8 };

typedef struct {
    /* For each parameter, its part of the differences between results. They add up to 1, or are all
     * 0 when the results do not differ. */
    double *shares;
    /* How much of those differences the model behind the shares predicts for results that it has
     * not seen: from 0, when the shares mean little, to 1. */
    double fit;
} Importance;

/* `points` holds `count` settled points end to end, and `losses` a finite loss for each; lower is
 * better. `count` is at least IMPORTANCE_RESULTS_MIN, and so is `most`, which bounds how many
 * are used. The same input gives the same answer. The caller frees `shares`. */
Importance importance_of(const Space *space, const double *points, const double *losses,
                         guint count, guint most);
