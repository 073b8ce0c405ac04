/* A message is a header and then fields. Each field is its size and its bytes, padded so that all
 * of them are aligned and can be used where they lie. */
#include "backends/wire.h"

#include "backends/output.h"
#include "base/descriptors.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { ALIGNMENT = 8, RECEIVE_BYTES = 65536 };

typedef struct {
    guint32 size; /* with the header */
    guint32 kind;
} Header;

void wire_open(Wire *wire, int fd)
{
    *wire = (Wire){.fd = fd,
                   .outbox = g_byte_array_new(),
                   .inbox = g_byte_array_new(),
                   .fds_to_send = g_array_new(FALSE, FALSE, sizeof(int)),
                   .received_fds = g_array_new(FALSE, FALSE, sizeof(int))};
}

void wire_close(Wire *wire)
{
    close(wire->fd);
    g_byte_array_unref(wire->outbox);
    g_byte_array_unref(wire->inbox);
    g_array_unref(wire->fds_to_send);
    g_array_unref(wire->received_fds);
}

static guint begin(Wire *wire, MessageKind kind)
{
    guint header_at = wire->outbox->len;
    g_byte_array_append(wire->outbox, (guint8 *)&(Header){.kind = kind}, sizeof(Header));
    return header_at;
}

static void end(Wire *wire, guint header_at)
{
    ((Header *)(wire->outbox->data + header_at))->size = wire->outbox->len - header_at;
}

static void put(Wire *wire, const void *bytes, guint64 size)
{
    static const guint8 padding[ALIGNMENT];
    g_byte_array_append(wire->outbox, (guint8 *)&size, sizeof size);
    g_byte_array_append(wire->outbox, bytes, size);
    g_byte_array_append(wire->outbox, padding, -size % ALIGNMENT);
}

/* NULL for an empty field. */
static void *take(Wire *wire)
{
    guint64 *size = (guint64 *)(wire->inbox->data + wire->cursor);
    wire->cursor += sizeof *size + *size + -*size % ALIGNMENT;
    return *size ? size + 1 : NULL;
}

static void put_text(Wire *wire, const char *text)
{
    put(wire, text, text ? strlen(text) + 1 : 0);
}

static void put_words(Wire *wire, char **words)
{
    guint count = words ? g_strv_length(words) : 0;
    put(wire, &count, sizeof count);
    for (guint i = 0; i < count; i++)
        put_text(wire, words[i]);
}

static void take_into(Wire *wire, void *value, size_t size)
{
    const void *field = take(wire);
    g_assert(field);
    memcpy(value, field, size);
}

/* NULL when there are none. */
static char **take_words(Wire *wire)
{
    guint count;
    take_into(wire, &count, sizeof count);
    char **words = count ? g_new0(char *, count + 1) : NULL;
    for (guint i = 0; i < count; i++)
        words[i] = take(wire);
    return words;
}

void wire_put_setup(Wire *wire, const BackendSetup *backend)
{
    const Spec *spec = backend->spec;
    SlotSetup setup = {.grace_s = spec->grace_s,
                       .runtime = backend->runtime ? *backend->runtime : (Runtime){0},
                       .has_checkpoints = spec->has_checkpoints,
                       .n_wanted = spec->n_objectives};
    output_wanted(spec, setup.wanted);
    guint message = begin(wire, MESSAGE_SETUP);
    put(wire, &setup, sizeof setup);
    put_text(wire, spec->counter);
    put_text(wire, backend->uid);
    g_autofree char *preload = spec->preload ? g_strjoinv(",", spec->preload) : NULL;
    put_text(wire, preload);
    put_text(wire, setup.runtime.program);
    put_text(wire, setup.runtime.image);
    put_words(wire, setup.runtime.options);
    for (guint i = 0; i < spec->n_objectives; i++) {
        put_text(wire, spec->objectives[i].name);
        put_text(wire, spec->objectives[i].pattern);
    }
    end(wire, message);
}

SlotSetup wire_take_setup(Wire *wire)
{
    SlotSetup setup;
    take_into(wire, &setup, sizeof setup);
    setup.counter = take(wire);
    setup.uid = take(wire);
    setup.preload = take(wire);
    setup.runtime.program = take(wire);
    setup.runtime.image = take(wire);
    setup.runtime.options = take_words(wire);
    for (guint i = 0; i < setup.n_wanted; i++) {
        setup.wanted[i].name = take(wire);
        setup.wanted[i].pattern = take(wire);
    }
    return setup;
}

void wire_put_start(Wire *wire, const Launch *launch)
{
    guint message = begin(wire, MESSAGE_START);
    put(wire, launch, sizeof *launch);
    put_words(wire, launch->command);
    put_words(wire, launch->variables);
    put_words(wire, launch->files);
    put_text(wire, launch->folder);
    put_text(wire, launch->line);
    put_text(wire, launch->events_folder);
    g_array_append_vals(wire->fds_to_send, launch->locks, launch->n_locks);
    end(wire, message);
}

Launch wire_take_start(Wire *wire)
{
    Launch launch;
    take_into(wire, &launch, sizeof launch);
    launch.command = take_words(wire);
    launch.variables = take_words(wire);
    launch.files = take_words(wire);
    launch.folder = take(wire);
    launch.line = take(wire);
    launch.events_folder = take(wire);
    launch.locks = NULL;
    launch.n_locks = 0;
    return launch;
}

void wire_close_locks(Wire *wire)
{
    for (guint i = 0; i < wire->received_fds->len; i++)
        close(g_array_index(wire->received_fds, int, i));
    g_array_set_size(wire->received_fds, 0);
}

void wire_put_stop(Wire *wire, Halt halt)
{
    guint message = begin(wire, MESSAGE_STOP);
    put(wire, &halt, sizeof halt);
    end(wire, message);
}

Halt wire_take_stop(Wire *wire)
{
    Halt halt;
    take_into(wire, &halt, sizeof halt);
    return halt;
}

void wire_put_report(Wire *wire, const Report *report, guint n_readings)
{
    guint message = begin(wire, MESSAGE_REPORT);
    put_text(wire, report->metrics);
    put(wire, &report->has_news, sizeof report->has_news);
    for (const Reading *reading = report->readings; n_readings--; reading++) {
        put(wire, reading, sizeof *reading);
        put_text(wire, reading->rivals);
        put(wire, reading->points, reading->n_points * sizeof(double[2]));
    }
    end(wire, message);
}

Report wire_take_report(Wire *wire, guint n_readings)
{
    Report report = {.metrics = take(wire)};
    take_into(wire, &report.has_news, sizeof report.has_news);
    for (Reading *reading = report.readings; n_readings--; reading++) {
        take_into(wire, reading, sizeof *reading);
        reading->rivals = take(wire);
        reading->points = take(wire);
    }
    return report;
}

void wire_put_ended(Wire *wire, const Outcome *outcome)
{
    guint message = begin(wire, MESSAGE_ENDED);
    put(wire, outcome, sizeof *outcome);
    put_text(wire, outcome->detail);
    end(wire, message);
}

Outcome wire_take_ended(Wire *wire)
{
    Outcome outcome;
    take_into(wire, &outcome, sizeof outcome);
    outcome.detail = take(wire);
    return outcome;
}

void wire_put_note(Wire *wire, MessageKind kind, Note note)
{
    guint message = begin(wire, kind);
    put(wire, &note.number, sizeof note.number);
    put_text(wire, note.text);
    end(wire, message);
}

Note wire_take_note(Wire *wire)
{
    Note note;
    take_into(wire, &note.number, sizeof note.number);
    note.text = take(wire);
    return note;
}

void wire_put_statement(Wire *wire, const Statement *statement)
{
    guint message = begin(wire, MESSAGE_STATED);
    put(wire, statement, sizeof *statement);
    end(wire, message);
}

Statement wire_take_statement(Wire *wire)
{
    Statement statement;
    take_into(wire, &statement, sizeof statement);
    return statement;
}

void wire_put_bare(Wire *wire, MessageKind kind)
{
    end(wire, begin(wire, kind));
}

void wire_flush(Wire *wire)
{
    for (guint sent = 0; sent < wire->outbox->len;) {
        ssize_t size =
            descriptors_send(wire->fd, wire->outbox->data + sent, wire->outbox->len - sent,
                             (int *)wire->fds_to_send->data, sent ? 0 : wire->fds_to_send->len);
        if (size < 0)
            break;
        sent += size;
    }
    g_byte_array_set_size(wire->outbox, 0);
    g_array_set_size(wire->fds_to_send, 0);
}

bool wire_receive(Wire *wire)
{
    g_byte_array_remove_range(wire->inbox, 0, wire->next_at);
    wire->next_at = 0;
    guint8 bytes[RECEIVE_BYTES];
    Enclosure enclosure;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes},
                             .msg_iovlen = 1,
                             .msg_control = &enclosure,
                             .msg_controllen = sizeof enclosure};
    ssize_t size = recvmsg(wire->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size > 0 && CMSG_FIRSTHDR(&message))
        g_array_append_vals(wire->received_fds, enclosure.bytes + CMSG_LEN(0),
                            (enclosure.header.cmsg_len - CMSG_LEN(0)) / sizeof(int));
    if (size > 0)
        g_byte_array_append(wire->inbox, bytes, size);
    return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

bool wire_next(Wire *wire, MessageKind *kind)
{
    guint unread = wire->inbox->len - wire->next_at;
    if (unread < sizeof(Header))
        return false;
    const Header *header = (Header *)(wire->inbox->data + wire->next_at);
    if (unread < header->size)
        return false;
    *kind = header->kind;
    wire->cursor = wire->next_at + sizeof(Header);
    wire->next_at += header->size;
    return true;
}
