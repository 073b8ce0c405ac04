#include "backends/local/pipes.h"

#include "base/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

enum { READ_BYTES = 256 * 1024, PIPE_BYTES_DEFAULT = 65536, DRAINING_READS_MAX = 64 };

bool pipes_make(int ends[2], const char *stem, const char *ending)
{
    if (!stem)
        return pipe2(ends, O_CLOEXEC) == 0;
    g_autofree char *path = g_strconcat(stem, ending, NULL);
    ends[0] = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ends[1] = ends[0] < 0 ? -1 : open(path, O_WRONLY | O_CLOEXEC);
    if (ends[1] < 0)
        descriptors_close(&ends[0]);
    return ends[1] >= 0;
}

bool pipes_open(Pipes *pipes, int write_ends[STREAM_COUNT])
{
    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        int ends[2] = {-1, -1};
        if (pipes_make(ends, pipes->fifos, stream == STREAM_OUT ? FIFO_OUT : FIFO_ERR))
            fcntl(ends[0], F_SETFL, O_NONBLOCK);
        pipes->fds[stream] = ends[0];
        write_ends[stream] = ends[1];
    }
    return write_ends[STREAM_OUT] >= 0 && write_ends[STREAM_ERR] >= 0;
}

void pipes_close(Pipes *pipes)
{
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        descriptors_close(&pipes->fds[stream]);
}

void pipes_route(Pipes *pipes, Route out, Route err)
{
    pipes->routes[STREAM_OUT] = out;
    pipes->routes[STREAM_ERR] = err;
}

bool pipes_read(Pipes *pipes, Stream stream)
{
    static char bytes[READ_BYTES];
    ssize_t size = pipes->fds[stream] < 0 ? 0 : read(pipes->fds[stream], bytes, sizeof bytes);
    if (size == 0)
        descriptors_close(&pipes->fds[stream]);
    if (size == PIPE_BYTES_DEFAULT) /* a torrent; only these get more of the user's pipe quota */
        fcntl(pipes->fds[stream], F_SETPIPE_SZ, READ_BYTES);
    if (size > 0 && pipes->routes[stream] == ROUTE_READER)
        output_feed(pipes->output, stream, bytes, size);
    else if (size > 0 && pipes->routes[stream] == ROUTE_LOG)
        output_log(pipes->output, bytes, size);
    return size == READ_BYTES;
}

/* Bounded, as a pipe may have been handed to a process that is not ours, such as ssh's. */
void pipes_drain(Pipes *pipes)
{
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        for (int reads = 0; reads < DRAINING_READS_MAX && pipes_read(pipes, stream); reads++)
            continue;
}
