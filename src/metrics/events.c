/* A record is a length, its checksum, an Event in protobuf's encoding, and the checksum of that. */
#include "metrics/events.h"

#include <string.h>

enum { LENGTH_BYTES = 8, CHECKSUM_BYTES = 4, TAG_BYTES_MAX = 256 };
enum { WIRE_VARINT = 0, WIRE_64 = 1, WIRE_BYTES = 2, WIRE_32 = 5 };

/* The numbers of fields, and of a tensor's types. */
enum { EVENT_STEP = 2, EVENT_SUMMARY = 5, SUMMARY_VALUE = 1 };
enum { VALUE_TAG = 1, VALUE_SIMPLE = 2, VALUE_TENSOR = 8 };
enum { TENSOR_TYPE = 1, TENSOR_CONTENT = 4, TENSOR_FLOATS = 5, TENSOR_DOUBLES = 6 };
enum { TYPE_FLOAT = 1, TYPE_DOUBLE = 2 };

typedef struct {
    const guint8 *at, *end;
} Bytes;

typedef struct {
    guint64 number, varint;
    guint wire;
    Bytes bytes; /* empty for a varint */
} Field;

guint32 events_checksum(const guint8 *bytes, size_t size)
{
    static guint32 table[256];
    static gsize is_filled;
    if (g_once_init_enter(&is_filled)) {
        for (guint32 byte = 0; byte < 256; byte++) {
            table[byte] = byte;
            for (int bit = 0; bit < 8; bit++)
                table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0x82f63b78 : 0);
        }
        g_once_init_leave(&is_filled, 1);
    }
    guint32 sum = G_MAXUINT32;
    for (size_t i = 0; i < size; i++)
        sum = sum >> 8 ^ table[(sum ^ bytes[i]) & 0xff];
    sum = ~sum;
    return (sum >> 15 | sum << 17) + 0xa282ead8;
}

static guint64 little_endian(const guint8 *bytes, size_t size)
{
    guint64 number = 0;
    while (size > 0)
        number = number << 8 | bytes[--size];
    return number;
}

static bool read_varint(Bytes *bytes, guint64 *number)
{
    *number = 0;
    for (guint shift = 0; shift < 64 && bytes->at < bytes->end; shift += 7) {
        *number |= (guint64)(*bytes->at & 0x7f) << shift;
        if (*bytes->at++ < 0x80)
            return true;
    }
    return false;
}

/* False at the end of the message, or where it stops making sense. */
static bool next_field(Bytes *message, Field *field)
{
    guint64 key, size = 0;
    if (!read_varint(message, &key))
        return false;
    *field = (Field){.number = key >> 3, .wire = key & 7};
    if (field->wire == WIRE_64 || field->wire == WIRE_32)
        size = field->wire == WIRE_64 ? 8 : 4;
    else if ((field->wire != WIRE_VARINT && field->wire != WIRE_BYTES) ||
             !read_varint(message, field->wire == WIRE_BYTES ? &size : &field->varint))
        return false;
    if (size > (guint64)(message->end - message->at))
        return false;
    field->bytes = (Bytes){message->at, message->at + size};
    message->at += size;
    return true;
}

/* False unless the bytes are one number of that type. A float becomes its shortest decimal, which
 * is 0.1 and not 0.10000000149. */
static bool read_real(Bytes bytes, guint64 type, double *value)
{
    size_t size = bytes.end - bytes.at;
    if (size == 0 || size != (type == TYPE_FLOAT ? 4 : type == TYPE_DOUBLE ? 8 : 0))
        return false;
    guint64 bits = little_endian(bytes.at, size);
    if (type == TYPE_DOUBLE) {
        memcpy(value, &bits, sizeof *value);
        return true;
    }
    float single;
    memcpy(&single, &(guint32){bits}, sizeof single);
    static const char *const formats[] = {"%.6g", "%.7g", "%.8g", "%.9g"};
    for (size_t i = 0; i == 0 || (i < G_N_ELEMENTS(formats) && (float)*value != single); i++) {
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        *value = g_ascii_strtod(g_ascii_formatd(text, sizeof text, formats[i], single), NULL);
    }
    return true;
}

/* Only a tensor's first value names its plug-in, so any tensor of one number is a scalar. */
static bool read_tensor(Bytes tensor, double *value)
{
    guint64 type = 0;
    guint n_parts = 0;
    Bytes numbers = {0};
    for (Field field; next_field(&tensor, &field);) {
        if (field.number == TENSOR_TYPE)
            type = field.varint;
        if (field.number >= TENSOR_CONTENT && field.number <= TENSOR_DOUBLES) {
            numbers = field.bytes;
            n_parts++;
        }
    }
    return n_parts == 1 && read_real(numbers, type, value);
}

static void read_value(const Events *events, Bytes message, double step)
{
    char tag[TAG_BYTES_MAX + 1] = "";
    double value = 0;
    bool is_scalar = false;
    for (Field field; next_field(&message, &field);) {
        size_t size = field.bytes.end - field.bytes.at;
        if (field.number == VALUE_TAG && size <= TAG_BYTES_MAX &&
            g_utf8_validate_len((const char *)field.bytes.at, size, NULL))
            *(char *)mempcpy(tag, field.bytes.at, size) = '\0';
        else if (field.number == VALUE_SIMPLE)
            is_scalar = read_real(field.bytes, TYPE_FLOAT, &value);
        else if (field.number == VALUE_TENSOR)
            is_scalar = read_tensor(field.bytes, &value);
    }
    for (char *at = tag; *at; at++)
        *at = g_ascii_iscntrl(*at) ? ' ' : *at;
    if (is_scalar && *tag)
        events->take(events->data, tag, step, value);
}

static void read_event(const Events *events, Bytes event)
{
    gint64 step = 0;
    Bytes summary = {0};
    for (Field field; next_field(&event, &field);) {
        if (field.number == EVENT_STEP)
            step = (gint64)field.varint;
        else if (field.number == EVENT_SUMMARY)
            summary = field.bytes;
    }
    for (Field field; next_field(&summary, &field);)
        if (field.number == SUMMARY_VALUE)
            read_value(events, field.bytes, (double)step);
}

static bool is_intact(const guint8 *bytes, size_t size)
{
    return events_checksum(bytes, size) == little_endian(bytes + size, CHECKSUM_BYTES);
}

static size_t bytes_needed(const GByteArray *record)
{
    if (record->len < EVENT_HEADER_BYTES)
        return EVENT_HEADER_BYTES;
    return EVENT_HEADER_BYTES + little_endian(record->data, LENGTH_BYTES) + CHECKSUM_BYTES;
}

/* The header or the whole record has just become complete. */
static void on_part(Events *events)
{
    const GByteArray *record = events->record;
    const guint8 *event = record->data + EVENT_HEADER_BYTES;
    guint64 length = little_endian(record->data, LENGTH_BYTES);
    if (record->len > EVENT_HEADER_BYTES && is_intact(event, length))
        read_event(events, (Bytes){event, event + length});
    else if (record->len > EVENT_HEADER_BYTES)
        events->n_damaged++;
    else if (!is_intact(record->data, LENGTH_BYTES) || length > G_MAXUINT32)
        events->is_lost = true;
    else if (length > EVENT_BYTES_MAX)
        events->to_skip = length + CHECKSUM_BYTES;
    else
        return;
    events_clear(events);
}

void events_feed(Events *events, const guint8 *bytes, size_t size)
{
    while (size > 0 && !events->is_lost) {
        size_t used = MIN(size, events->to_skip);
        events->to_skip -= used;
        if (used == 0) {
            if (!events->record)
                events->record = g_byte_array_new();
            size_t needed = bytes_needed(events->record);
            used = MIN(size, needed - events->record->len);
            if (g_byte_array_append(events->record, bytes, used)->len == needed)
                on_part(events);
        }
        bytes += used;
        size -= used;
    }
}

void events_clear(Events *events)
{
    g_clear_pointer(&events->record, g_byte_array_unref);
}
