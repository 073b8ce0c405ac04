#include "backends/remote/channel.h"

#include <errno.h>
#include <sys/socket.h>

struct Channel {
    Wire wire;
    struct event *readable, *writable;
    ChannelMessage *heard;
    ChannelClosed *closed;
    void *data;
    guint trial;
};

static void readable_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Channel *channel = data;
    if (!wire_receive(&channel->wire)) {
        event_del(channel->readable);
        channel->closed(channel->data);
        return;
    }
    for (MessageKind kind; wire_next(&channel->wire, &kind);) {
        if (kind == MESSAGE_ABOUT)
            channel->trial = wire_take_note(&channel->wire).number;
        else
            channel->heard(channel->data, kind, channel->trial, &channel->wire);
    }
}

static void writable_cb(evutil_socket_t fd, short what G_GNUC_UNUSED, void *data)
{
    Channel *channel = data;
    GByteArray *outbox = channel->wire.outbox;
    ssize_t size = send(fd, outbox->data, outbox->len, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size >= 0 || (errno != EAGAIN && errno != EINTR))
        g_byte_array_remove_range(outbox, 0, size < 0 ? outbox->len : size);
    if (outbox->len == 0)
        event_del(channel->writable);
}

Channel *channel_open(struct event_base *loop, int fd, ChannelMessage *heard, ChannelClosed *closed,
                      void *data)
{
    Channel *channel = g_new(Channel, 1);
    *channel = (Channel){
        .readable = event_new(loop, fd, EV_READ | EV_PERSIST, readable_cb, channel),
        .writable = event_new(loop, fd, EV_WRITE | EV_PERSIST, writable_cb, channel),
        .heard = heard,
        .closed = closed,
        .data = data,
    };
    wire_open(&channel->wire, fd);
    event_add(channel->readable, NULL);
    return channel;
}

void channel_free(Channel *channel)
{
    if (!channel)
        return;
    event_free(channel->readable);
    event_free(channel->writable);
    wire_close(&channel->wire);
    g_free(channel);
}

Wire *channel_about(Channel *channel, guint trial)
{
    wire_put_note(&channel->wire, MESSAGE_ABOUT, (Note){.number = trial});
    event_add(channel->writable, NULL);
    return &channel->wire;
}
