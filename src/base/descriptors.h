#pragma once

#include <glib.h>
#include <sys/resource.h>

/* Raises the limit on descriptors to `count`, as far as it may be raised. */
static inline void descriptors_allow(guint count)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < count) {
        limit.rlim_cur = MIN(count, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
