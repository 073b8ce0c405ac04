/* The pipe from which a reused worker reads its trials, and which tells when it wants the next.
 *
 * The worker acknowledges nothing. But a pipe of one page polls as writable only when it is empty,
 * so its writer learns when all has been read. Once the worker has taken a line, it is offered one
 * space, which JSON allows before the next line. When that is gone, it has come back to read. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    FEED_STARTING, /* the worker has yet to read for the first time */
    FEED_WAITING,  /* it waits for a line */
    FEED_SENDING,  /* it has not read all of the line */
    FEED_WORKING,  /* it has, and has not come back */
} FeedState;

typedef struct {
    int fd; /* -1 when closed */
    FeedState state;
    GString *unsent;
} Feed;

/* Returns the end to read, which the caller closes; or -1 with errno set. `fifos` is as in Pipes.
 */
int feed_open(Feed *feed, const char *fifos);
/* The worker then reads the end of the file. The state stays as far as it had come. */
void feed_close(Feed *feed);

/* While FEED_WAITING. `line` has no newline. */
void feed_send(Feed *feed, const char *line);
/* What to poll for POLLOUT, or -1. */
int feed_watched_fd(const Feed *feed);
/* With what that poll gave. True when the worker has just come to wait for a line. */
bool feed_tend(Feed *feed, short revents);
