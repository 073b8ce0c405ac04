/* First fit, with a machine bought whenever none has room. Private to the plan. */
#pragma once

#include "fleet/plan/packing.h"

/* The processes that come later, and so could fill what one leaves of a new machine. */
typedef struct {
    Shape total;
    double count, worth;
} Crowd;

/* Of those that may not buy GPUs, and those that may. */
typedef struct {
    Crowd by_right[2];
} Outlook;

/* `count` may be negative. */
void outlook_add(Outlook *outlook, const Need *need, double count);

/* Places `count` processes, after which `n_later` like them will come. On failure some may have
 * been placed. */
bool greedy_place(Packing *packing, const Need *need, guint64 count, double n_later,
                  const Outlook *outlook);
