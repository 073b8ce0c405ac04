/* The two pipes that carry a command's output to an Output. */
#pragma once

#include "backends/output.h"

/* How the names of named pipes end. */
#define FIFO_OUT ".out"
#define FIFO_ERR ".err"
#define FIFO_IN ".in"

typedef enum { ROUTE_READER, ROUTE_LOG, ROUTE_NOWHERE } Route; /* the reader's is logged too */

typedef struct {
    int fds[STREAM_COUNT]; /* the ends to read; -1 when closed */
    Route routes[STREAM_COUNT];
    Output *output;
    const char *fifos; /* the stem of named pipes to use, when they are next opened; or NULL */
} Pipes;

/* As pipe2 with O_CLOEXEC; but with a `stem`, opens both ends of that named pipe. */
bool pipes_make(int ends[2], const char *stem, const char *ending);

/* Gives the ends to write, which the caller closes whatever the result. False with errno set. */
bool pipes_open(Pipes *pipes, int write_ends[STREAM_COUNT]);
void pipes_close(Pipes *pipes);
/* Where all that is read from now on goes. */
void pipes_route(Pipes *pipes, Route out, Route err);
/* One read. False when that pipe has nothing more for now. */
bool pipes_read(Pipes *pipes, Stream stream);
/* Reads all that was written before the call. */
void pipes_drain(Pipes *pipes);
