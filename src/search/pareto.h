/* Keeps the best trials by several objectives, at a cost that is flat in the number of trials.
 * Private to search/. */
#pragma once

#include "search/history.h"

enum { PARETO_LEADERS_MAX = 32 };

typedef struct Pareto Pareto;

Pareto *pareto_new(guint n_objectives);
void pareto_free(Pareto *pareto);

/* Must be told of every result. */
void pareto_observe(Pareto *pareto, const Sample *finished);
/* Fills `leaders` with up to `count` scored samples, and returns how many. The front comes first,
 * each of its samples adding the most to those before it, and then the front of the rest. */
guint pareto_leaders(Pareto *pareto, const History *history, guint count, const Sample **leaders);
