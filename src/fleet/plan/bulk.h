/* Machines for very many processes of a few kinds, as a few patterns that are each repeated.
 * Private to the plan. */
#pragma once

#include "fleet/plan/exact.h"

typedef struct {
    Pattern pattern;
    guint times;
} Series;

/* Of Series: the cheapest that it finds for a puzzle without rooms; or NULL. Takes its steps from
 * `steps_left`. */
GArray *bulk_solve(const Puzzle *puzzle, const Packing *packing, gint64 *steps_left);
