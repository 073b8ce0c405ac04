/* A wire between the tuner and its broker, on a loop. Neither end ever waits for the other, and
 * each message is about one of many trials. */
#pragma once

#include "backends/wire.h"

typedef struct Channel Channel;

/* Takes the message from `wire`. `trial` is that of the last channel_about. */
typedef void ChannelMessage(void *data, MessageKind kind, guint trial, Wire *wire);
/* The other end is gone. It may free the channel. */
typedef void ChannelClosed(void *data);

/* Takes over `fd`. */
Channel *channel_open(struct event_base *loop, int fd, ChannelMessage *heard, ChannelClosed *closed,
                      void *data);
void channel_free(Channel *channel);

/* The wire to put the next message on, which the loop then sends. */
Wire *channel_about(Channel *channel, guint trial);
