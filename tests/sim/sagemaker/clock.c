/* The C library's clocks and its wait, as GLib and libevent get them in this program. */
#include "world.h"

#include <sys/epoll.h>
#include <sys/time.h>

static const gint64 BOOT_UNIX_S = 1800000000, FIRST_US = 1000LL * G_USEC_PER_SEC;
static gint64 now_us = FIRST_US;

void clock_reset(void)
{
    now_us = FIRST_US;
}

double clock_to_unix_s(double steady_s)
{
    return (double)BOOT_UNIX_S + steady_s;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *time)
{
    *time = (struct timespec){now_us / G_USEC_PER_SEC + (clock == CLOCK_REALTIME ? BOOT_UNIX_S : 0),
                              now_us % G_USEC_PER_SEC * 1000};
    return 0;
}

int gettimeofday(struct timeval *time, void *zone G_GNUC_UNUSED)
{
    *time = (struct timeval){now_us / G_USEC_PER_SEC + BOOT_UNIX_S, now_us % G_USEC_PER_SEC};
    return 0;
}

/* Even a turn of the loop that does not wait takes some time. */
int epoll_wait(int fd G_GNUC_UNUSED, struct epoll_event *events G_GNUC_UNUSED,
               int n_events G_GNUC_UNUSED, int timeout_ms)
{
    if (timeout_ms < 0)
        g_error("the run hangs: nothing is left to happen");
    now_us += MAX(timeout_ms * 1000LL, 10);
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
