/* One thread that works through items in order, and wakes the loop when it has something for it. */
#pragma once

#include "base/error.h"

#include <event2/event.h>

typedef struct Sideline Sideline;

/* `work` is called on the thread with each item and `data`, and `woken` on the loop with `data`. */
Sideline *sideline_new(struct event_base *loop, GFunc work, void (*woken)(void *data), void *data,
                       GError **error);
/* Waits until every item has been through `work`. */
void sideline_free(Sideline *sideline);

void sideline_push(Sideline *sideline, void *item);
/* From `work`. Several calls may bring one `woken`. */
void sideline_wake(const Sideline *sideline);
