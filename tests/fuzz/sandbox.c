#include "sandbox.h"

#include "fuzz.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_closed;
static _Atomic gint64 passed_us, date_us;

void sandbox_shut(bool is_shut)
{
    is_closed = is_shut;
}

static const char *confine(const char *path)
{
    if (!is_closed)
        return path;
    if (g_str_has_prefix(path, "/proc/") || g_str_has_prefix(path, "/sys/"))
        return strrchr(path, '/') + 1;
    g_autofree char *full = g_canonicalize_filename(path, NULL), *own = g_get_current_dir();
    return g_str_has_prefix(full, own) ? path : "absent";
}

/* Only libFuzzer uses "wb", to keep the input that failed. */
REPLACE(FILE *, fopen, const char *path, const char *mode)
{
    return __real_fopen(g_str_equal(mode, "wb") ? path : confine(path), mode);
}

REPLACE(gboolean, g_file_get_contents, const char *path, char **text, gsize *size, GError **error)
{
    return __real_g_file_get_contents(confine(path), text, size, error);
}

/* What openat is linked as. besom makes no file with it, so there is no mode to pass on. */
REPLACE(int, openat64, int folder, const char *path, int flags, ...)
{
    return __real_openat64(folder, confine(path), flags);
}

/* No input has to wait for the disk. */
REPLACE(gboolean, g_file_set_contents_full, const char *path, const char *text, gssize size,
        GFileSetContentsFlags flags, int mode, GError **error)
{
    return __real_g_file_set_contents_full(path, text, size, G_FILE_SET_CONTENTS_NONE, mode, error);
}

REPLACE(int, socket, int domain, int type, int protocol)
{
    fuzz_fail("no socket is made", "domain %d", domain);
}

REPLACE(gint64, g_get_real_time, void)
{
    return G_GINT64_CONSTANT(1893456000) * G_USEC_PER_SEC + date_us;
}

/* In place of the C library's, since GLib and libevent must see the same time as besom. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) {
        gint64 ns = time->tv_nsec + passed_us % G_USEC_PER_SEC * 1000;
        time->tv_sec += passed_us / G_USEC_PER_SEC + ns / 1000000000;
        time->tv_nsec = ns % 1000000000;
    }
    return result;
}

void sandbox_pass_time(struct event_base *loop, double seconds)
{
    event_base_loop(loop, EVLOOP_NONBLOCK);
    passed_us += (gint64)(seconds * G_USEC_PER_SEC);
    date_us += (gint64)(seconds * G_USEC_PER_SEC);
}

void sandbox_reset_date(void)
{
    date_us = 0;
}
