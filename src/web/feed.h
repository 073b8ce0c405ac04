/* Holds requests for changes until there are some.
 *
 * All who wait on one experiment are answered from one look at its store, and looks are spaced out
 * by what they cost. So however many pages are open, watching takes a small share of one CPU. */
#pragma once

#include "web/crew.h"
#include "web/exchange.h"

typedef struct Feeds Feeds;

Feeds *feeds_new(struct event_base *loop, Crew *crew);
/* Takes `exchange`. */
void feeds_hold(Feeds *feeds, Exchange *exchange);
