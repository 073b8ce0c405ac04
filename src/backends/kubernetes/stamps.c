#include "backends/kubernetes/stamps.h"

#include <string.h>

static const char mark[] = END_MARK "\n";

void stamps_begin_stream(Stamps *stamps)
{
    stamps->place = STAMPS_IN_STAMP;
    stamps->stamp_size = 0;
    stamps->is_repeating = *stamps->last;
    stamps->skip_bytes = stamps->last_bytes;
}

static bool is_stamp(const char *text)
{
    static const char shape[] = "0000-00-00T00:00:00";
    for (size_t i = 0; shape[i]; i++)
        if (shape[i] == '0' ? !g_ascii_isdigit(text[i]) : text[i] != shape[i])
            return false;
    return true;
}

/* The text alone would mislead when the node's offset from UTC changes. */
static bool is_earlier(const char *stamp, const char *other)
{
    g_autoptr(GDateTime) first = g_date_time_new_from_iso8601(stamp, NULL);
    g_autoptr(GDateTime) second = g_date_time_new_from_iso8601(other, NULL);
    int order = first && second ? g_date_time_compare(first, second) : 0;
    return (order ? order : strcmp(stamp, other)) < 0;
}

static void on_stamp(Stamps *stamps)
{
    stamps->place = STAMPS_IN_LINE;
    if (g_str_equal(stamps->stamp, stamps->last) && *stamps->last)
        return;
    /* A line without a time is an error of the kubelet's, or the rest of an older line. */
    if (!is_stamp(stamps->stamp) ||
        (stamps->is_repeating && is_earlier(stamps->stamp, stamps->last))) {
        stamps->place = STAMPS_IN_OTHER;
        return;
    }
    g_strlcpy(stamps->last, stamps->stamp, sizeof stamps->last);
    stamps->last_bytes = stamps->skip_bytes = 0;
    stamps->is_repeating = false;
}

static void take_stamp_byte(Stamps *stamps, char byte)
{
    if (byte != ' ' && byte != '\n' && stamps->stamp_size < STAMP_BYTES_MAX - 1) {
        stamps->stamp[stamps->stamp_size++] = byte;
        return;
    }
    stamps->stamp[byte == ' ' ? stamps->stamp_size : 0] = '\0';
    stamps->stamp_size = 0;
    on_stamp(stamps);
    if (byte == '\n')
        stamps->place = STAMPS_IN_STAMP;
}

/* The mark need not begin a line, and may come in pieces. */
static void remove_mark(Stamps *stamps, GString *out, size_t from)
{
    const char *found = memmem(out->str + from, out->len - from, mark, strlen(mark));
    if (found) {
        g_string_erase(out, found - out->str, (gssize)strlen(mark));
        stamps->has_end = true;
    }
    stamps->held = stamps->has_end ? 0 : MIN(out->len - from, strlen(mark));
    while (stamps->held > 0 && memcmp(out->str + out->len - stamps->held, mark, stamps->held) != 0)
        stamps->held--;
    g_string_truncate(out, out->len - stamps->held);
}

void stamps_feed(Stamps *stamps, const char *bytes, size_t size, GString *out)
{
    size_t from = out->len;
    g_string_append_len(out, mark, (gssize)stamps->held);
    for (const char *end = bytes + size; bytes < end;) {
        if (stamps->place == STAMPS_IN_STAMP) {
            take_stamp_byte(stamps, *bytes++);
            continue;
        }
        const char *newline = memchr(bytes, '\n', end - bytes);
        size_t length = (newline ? newline + 1 : end) - bytes;
        if (stamps->place == STAMPS_IN_LINE) {
            size_t skipped = MIN(length, stamps->skip_bytes);
            stamps->skip_bytes -= skipped;
            stamps->last_bytes += length - skipped;
            g_string_append_len(out, bytes + skipped, (gssize)(length - skipped));
        }
        bytes += length;
        if (newline)
            stamps->place = STAMPS_IN_STAMP;
    }
    remove_mark(stamps, out, from);
}
