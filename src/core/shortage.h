/* Puts into words what a trial needs, and why there is no room for it. The caller frees each
 * string. */
#pragma once

#include "core/room.h"

/* "1 GPU, 3 CPUs and 4 GB of memory"; "" when it needs nothing that is counted. */
char *demand_describe(const Offer *offer, const Demand *demand);

/* "needs 1 GPU: GPU 0 is in use by pid 4242 (user, 20 GB), GPU 1 is drained". */
char *shortage_describe(const Offer *offer, const Room *room, const Demand *demand,
                        Shortage shortage);
/* The same for a demand that room_at_best cannot hold: "needs 4 CPUs, but there are 2". */
char *shortage_describe_for_good(const Offer *offer, const Demand *demand);
