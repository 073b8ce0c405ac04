/* The two clocks, in seconds. Durations use the steady one, so setting the date breaks nothing. */
#pragma once

#include <glib.h>

static inline double clock_steady_s(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

static inline double clock_unix_s(void)
{
    return (double)g_get_real_time() / G_USEC_PER_SEC;
}
