/* Decodes the scalars of one TensorBoard event file. No I/O, bounded memory, and the same result
 * however the bytes are cut into pieces. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    EVENT_BYTES_MAX = 256 * 1024, /* a larger record, such as an image, is passed over */
    EVENT_HEADER_BYTES = 12,
};

/* `tag` is printable UTF-8 of at most 256 bytes. */
typedef void (*ScalarFunc)(void *data, const char *tag, double step, double value);

typedef struct {
    ScalarFunc take;
    void *data;
    GByteArray *record; /* as much of the next as has come; NULL between records */
    guint64 to_skip;    /* of a large record. The caller may seek past them, and clear this */
    guint n_damaged;    /* records whose checksum was wrong */
    bool is_lost;       /* a length was damaged, so no later record can be found */
} Events;

void events_feed(Events *events, const guint8 *bytes, size_t size);
void events_clear(Events *events);

/* CRC-32C, masked as the format has it. */
guint32 events_checksum(const guint8 *bytes, size_t size);
