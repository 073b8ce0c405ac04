/* libevent's timers, by the steady clock. */
#pragma once

#include "base/clock.h"

#include <event2/event.h>
#include <math.h>

/* Has `timer` go off at `due_s`; never, if that is infinite. It may go off early after a day. */
static inline void timer_set(struct event *timer, double due_s)
{
    enum { WAIT_S_MAX = 86400 };
    gint64 wait_us = (gint64)ceil(CLAMP(due_s - clock_steady_s(), 0, WAIT_S_MAX) * G_USEC_PER_SEC);
    if (isinf(due_s))
        event_del(timer);
    else
        event_add(timer, &(struct timeval){wait_us / G_USEC_PER_SEC, wait_us % G_USEC_PER_SEC});
}
