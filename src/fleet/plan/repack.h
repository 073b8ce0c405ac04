/* Empties a few machines, and has the exact search place their processes again. Private to the
 * plan. */
#pragma once

#include "fleet/plan/exact.h"

typedef struct {
    Packing *packing;
    gint64 steps_left; /* a count and not a time, so that the plan is a pure function */
    Memo *memo;        /* made when it is needed */
} Repacker;

void repacker_clear(Repacker *repacker);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Repacker, repacker_clear)

/* Makes room for one more trial, if it can. */
bool repack_to_admit(Repacker *repacker, const Need *needs, guint n_needs);
/* Lowers the price, until it is the least or the steps are used up. */
void repack_to_save(Repacker *repacker);
