/* The searcher, kept off the event loop. Calls are carried out in order, on a thread of its own
 * unless every suggestion is sure to be instant. */
#pragma once

#include "core/sizing.h"
#include "trial/standings.h"

#include <event2/event.h>

typedef struct Suggester Suggester;

/* On the loop, perhaps from within suggester_suggest. `point` is NULL when the space is used up. */
typedef void SuggestionReady(void *data, const double *point);

/* `lessons` is an array of Lesson. */
Suggester *suggester_new(const Sizing *sizing, const GPtrArray *lessons, struct event_base *loop,
                         SuggestionReady *ready, void *data, GError **error);
void suggester_free(Suggester *suggester);

/* One at a time. */
void suggester_suggest(Suggester *suggester, guint number);
void suggester_recall(Suggester *suggester, guint number, const TrialRecord *record);
void suggester_observe(Suggester *suggester, const PointResult *result);
void suggester_resize(Suggester *suggester, const Sizing *sizing);

/* As searcher_skipped, as of the last suggestion. */
double suggester_skipped(const Suggester *suggester);
