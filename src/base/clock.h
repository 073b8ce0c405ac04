/* The clocks, in seconds. Durations use the steady one, so setting the date breaks nothing. */
#pragma once

#include <glib.h>
#include <time.h>

static inline double clock_steady_s(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

static inline double clock_unix_s(void)
{
    return (double)g_get_real_time() / G_USEC_PER_SEC;
}

/* The CPU time that this thread has used. */
static inline double clock_thread_s(void)
{
    struct timespec spent;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
    return (double)spent.tv_sec + (double)spent.tv_nsec / 1e9;
}
