/* What a trial is expected to gain, in logs. Private to search/gp/. */
#pragma once

#include "search/gp/model.h"

/* The pairs of warped losses that no other beats in both, by rising first loss, and then a corner
 * beyond which nothing counts. */
typedef struct {
    double pairs[ROWS_MAX + 1][2];
    guint count; /* without the corner */
} Front;

/* The expected improvement on `best`. It keeps its slope far into the tail (Ament et al. 2023). */
double gain_over_best(Belief belief, double best);
/* The chance that the value is below `limit`. */
double gain_chance_below(Belief belief, double limit);

/* Reduces `count` pairs to the part of their front that beats `corner`, and adds that. */
void front_settle(Front *front, const double corner[2]);
/* The expected growth of the area that the front beats (Emmerich et al. 2011), which is measured in
 * the losses themselves, not in the warped ones. */
double gain_over_front(const Belief beliefs[2], const Front *front);
