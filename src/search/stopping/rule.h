/* A way to tell which trials are behind. Private to search/stopping/.
 *
 * A rule is asked once for each rung that a trial reaches, and only about a trial that could be
 * stopped: its losses there are finite, it does not lead there, and it is not near its end. */
#pragma once

#include "search/stopping/ladder.h"

typedef struct {
    /* The ratio of one rung's progress to the last one's. */
    double (*spacing)(const Spec *spec);
    bool (*spares)(const Ladder *ladder, const Track *track, guint level);
    char *(*describe)(const Spec *spec);
    /* Whether a trial leads a rung only because better ones are not there yet. May be NULL. */
    bool (*is_overtaken)(const Ladder *ladder, const Track *track, guint level);
    /* How many of a rung's trials go on. NULL for a rule that never pauses. */
    guint (*places)(const Ladder *ladder, guint level);
    /* It is asked after every report, about the last rung reached. */
    bool reconsiders;
} Rule;

extern const Rule asha_rule;
extern const Rule auto_rule;
extern const Rule hyperband_rule;
extern const Rule median_rule;
