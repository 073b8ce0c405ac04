/* The two pipes that carry a command's output to an Output. */
#pragma once

#include "backends/output.h"

typedef enum { ROUTE_READER, ROUTE_LOG, ROUTE_NOWHERE } Route; /* the reader's is logged too */

typedef struct {
    int fds[STREAM_COUNT]; /* the ends to read; -1 when closed */
    Route routes[STREAM_COUNT];
    Output *output;
} Pipes;

/* Gives the ends to write, which the caller closes whatever the result. False with errno set. */
bool pipes_open(Pipes *pipes, int write_ends[STREAM_COUNT]);
void pipes_close(Pipes *pipes);
/* Where all that is read from now on goes. */
void pipes_route(Pipes *pipes, Route out, Route err);
/* One read. False when that pipe has nothing more for now. */
bool pipes_read(Pipes *pipes, Stream stream);
/* Reads all that was written before the call. */
void pipes_drain(Pipes *pipes);
