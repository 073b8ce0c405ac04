/* Population-based training (Jaderberg et al. 2017): between generations the worst quarter of the
 * members each become a copy of one of the best quarter, with its values changed a little. Both
 * steps follow from the seed and their arguments alone. */
#pragma once

#include "search/searcher.h"

typedef struct {
    guint trial;
    const double *scores; /* NAN where it has none */
    bool can_give;        /* it has a whole checkpoint */
    guint donor;          /* the trial that it is to be a copy of, or 0 */
} Member;

/* Sorts one or more members, best first, and sets their donors. No donor has one itself. */
void pbt_select(const Spec *spec, guint64 generation, Member *members, guint count);

/* Changes `point`, the donor's, into that of its copy `trial`. It stays as it is when no change
 * meets the constraints and the filter. */
void pbt_explore(const Spec *spec, guint64 generation, guint trial, PointFilter *filter, void *data,
                 double *point);
