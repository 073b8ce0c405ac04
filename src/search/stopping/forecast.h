/* What the trials that went further say of one that has not. Private to search/stopping/. */
#pragma once

#include "search/stopping/ladder.h"

/* Whether the rung lies in the first part of a run, where a warm-up would. False until a trial is
 * done. */
bool forecast_is_opening(const Ladder *ladder, guint level);
/* False while the order at this rung is seen to say little of that after the opening, or at the
 * end. */
bool forecast_trusts(const Ladder *ladder, guint level, guint objective);
/* The loss to beat: the best finisher's, or the best at the highest rung. There must be one. */
double forecast_target(const Ladder *ladder, guint objective);
/* Where a trial would end. Finite; the track must have had a finite loss by that objective. */
double forecast_loss(const Ladder *ladder, const Track *track, guint objective);
