#include "backends/local/feed.h"

#include "backends/local/pipes.h"
#include "base/descriptors.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* What cannot be written now is left for the next time that the pipe is empty. */
static void write_unsent(Feed *feed)
{
    ssize_t size = write(feed->fd, feed->unsent->str, feed->unsent->len);
    g_string_erase(feed->unsent, 0, MAX(size, 0));
}

static void offer_space(Feed *feed)
{
    g_string_append_c(feed->unsent, ' ');
    write_unsent(feed);
}

int feed_open(Feed *feed, const char *fifos)
{
    int ends[2];
    if (!pipes_make(ends, fifos, FIFO_IN))
        return -1;
    fcntl(ends[1], F_SETPIPE_SZ, 1);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    *feed = (Feed){ends[1], FEED_STARTING, g_string_new(NULL)};
    offer_space(feed);
    return ends[0];
}

static bool is_all_read(const Feed *feed)
{
    int unread = 0;
    return feed->unsent->len == 0 && ioctl(feed->fd, FIONREAD, &unread) == 0 && unread == 0;
}

void feed_close(Feed *feed)
{
    if (feed->fd < 0)
        return;
    if (feed->state == FEED_SENDING && is_all_read(feed))
        feed->state = FEED_WORKING;
    descriptors_close(&feed->fd);
    g_string_free(g_steal_pointer(&feed->unsent), TRUE);
}

void feed_send(Feed *feed, const char *line)
{
    feed->state = FEED_SENDING;
    g_string_append_c(g_string_append(feed->unsent, line), '\n');
    write_unsent(feed);
}

int feed_watched_fd(const Feed *feed)
{
    return feed->state == FEED_WAITING ? -1 : feed->fd;
}

bool feed_tend(Feed *feed, short revents)
{
    if (revents & POLLERR) {
        feed_close(feed);
    } else if (feed->unsent->len > 0) {
        write_unsent(feed);
    } else if (is_all_read(feed)) {
        feed->state = feed->state == FEED_SENDING ? FEED_WORKING : FEED_WAITING;
        if (feed->state == FEED_WORKING)
            offer_space(feed);
        return feed->state == FEED_WAITING;
    }
    return false;
}
