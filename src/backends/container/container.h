/* A slot's container, one at a time. The keeper's command is only the runtime's `start --attach`.
 *
 * Making the container is a step of its own that is seen through, since a daemon goes on with a
 * request whose sender was killed, and what it then made could not be known to be gone. */
#pragma once

#include "backends/wire.h"
#include "keeper/keeper.h"

typedef struct Container Container;

/* From here on the keeper's signals go to the container. `wire` is told of its start and of long
 * waits, and what arrives there cuts waits short. */
Container *container_new(const SlotSetup *setup, Keeper *keeper, Wire *wire);
void container_free(Container *container);

/* Makes it, and returns what runs it. Else returns NULL and says why in `outcome`, whose detail
 * lasts until the next call. Either way container_remove must follow. */
const Launch *container_create(Container *container, const Launch *launch, Outcome *outcome);
/* The stem of the named pipes that stand in for the command's pipes; NULL if there are none. A
 * runtime passes output on with a delay, which would blur the end of a reused worker's trial, and
 * the order of reports and saves. */
const char *container_fifos(const Container *container);
/* The command has opened them. */
void container_unlink_fifos(Container *container);

/* Call it after each poll, and at container_deadline_s. */
void container_tend(Container *container);
double container_deadline_s(const Container *container);
/* What its processes descend from; 0 unless they can be seen and signalled from here. */
pid_t container_root(const Container *container);

/* Once the keeper's command is gone and its output read: corrects `outcome`. */
void container_judge(Container *container, Outcome *outcome);
/* Returns when the runtime confirms that it is gone, or when the tuner is and that seems hopeless.
 */
void container_remove(Container *container);
/* The same for the containers of the experiment's dead keepers. It then tells the tuner. */
void container_remove_orphans(Container *container);
