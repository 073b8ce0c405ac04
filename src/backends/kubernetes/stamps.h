/* A log in which the kubelet begins each line with its time. A new stream repeats all from some
 * whole second on, and the times tell how much of that has been had. No I/O. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The container's last words. The API server ends a stream just as neatly when its own connection
 * to the node breaks, so nothing else proves that a log is whole. */
#define END_MARK "[besom: end of output]"

enum { STAMP_BYTES_MAX = 40 };

/* Begins as all zero. */
typedef struct {
    char last[STAMP_BYTES_MAX]; /* the newest line's time; empty before any */
    guint64 last_bytes;         /* had of the lines with that time */
    size_t held;                /* so many of those may be the start of END_MARK */
    bool has_end;

    /* Of the current stream. */
    enum { STAMPS_IN_STAMP, STAMPS_IN_LINE, STAMPS_IN_OTHER } place;
    char stamp[STAMP_BYTES_MAX];
    size_t stamp_size;
    bool is_repeating;
    guint64 skip_bytes;
} Stamps;

void stamps_begin_stream(Stamps *stamps);
/* Appends to `out` what is new, without the times and END_MARK. */
void stamps_feed(Stamps *stamps, const char *bytes, size_t size, GString *out);
