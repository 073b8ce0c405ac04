/* Every point that was tried, and what came of it. Private to search/. */
#pragma once

#include "spec/spec.h"

typedef struct {
    guint number;
    guint n_values;
    double loss; /* lower is better; NAN while it runs, and INFINITY if it failed */
    double point[];
} Sample;

typedef struct {
    const Space *space;
    GPtrArray *samples; /* by rising number; a Sample never moves */
    GHashTable *seen;   /* the same, as a set of points */
    Sample *probe;      /* the key of a look-up */
} History;

void history_init(History *history, const Space *space);
void history_clear(History *history);

/* Whether `point` may be suggested. Every reason to refuse a point belongs here. A point that is
 * refused once is refused for good. */
bool history_admits(const History *history, const double *point);

/* Records a running trial, whose number is the highest so far. */
void history_add(History *history, guint trial, const double *point);
/* `trial` must have been added. */
Sample *history_find(const History *history, guint trial);
