/* Threads for all that may take long, so that the server's loop only moves bytes. */
#pragma once

#include "base/error.h"

#include <event2/event.h>

typedef struct Crew Crew;

/* Work in one lane never waits for work in another. */
typedef enum {
    LANE_STORE,
    LANE_TUNER,  /* a tuner that is suspended takes long to give up on */
    LANE_MODELS, /* one thread, since a fit takes a CPU and holds every result */
    LANE_AWAY,   /* one thread, for outpost/ */
    LANE_COUNT,
} Lane;

typedef void Task(void *data);

Crew *crew_new(struct event_base *loop, GError **error);
/* Calls `work` on a thread, and then `done` on the loop. */
void crew_push(Crew *crew, Lane lane, Task *work, Task *done, void *data);
bool crew_is_swamped(const Crew *crew, Lane lane);
