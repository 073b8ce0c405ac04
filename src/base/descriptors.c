#include "base/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SPARE = 32 };

void descriptors_close(int *fd)
{
    int cause = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}

ssize_t descriptors_send(int to, const void *bytes, size_t size, const int *fds, guint n_fds)
{
    g_assert(n_fds <= DESCRIPTORS_SENT_MAX);
    size_t fds_size = n_fds * sizeof *fds;
    Enclosure enclosure = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
    if (n_fds > 0) {
        message.msg_control = &enclosure;
        message.msg_controllen = CMSG_SPACE(fds_size);
        enclosure.header = (struct cmsghdr){CMSG_LEN(fds_size), SOL_SOCKET, SCM_RIGHTS};
        memcpy(enclosure.bytes + CMSG_LEN(0), fds, fds_size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(to, &message, MSG_NOSIGNAL));
}

/* Returns the limit that then holds. */
static rlim_t raise_limit(guint count)
{
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < count) {
        limit.rlim_cur = MIN(count, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    return limit.rlim_cur;
}

void descriptors_allow(guint count)
{
    raise_limit(count);
}

bool descriptors_keep_spare(GError **error)
{
    int lowest_free = dup(STDIN_FILENO);
    if (lowest_free >= 0)
        close(lowest_free);
    guint needed = (lowest_free >= 0 ? (guint)lowest_free : (guint)raise_limit(0)) + SPARE;
    rlim_t limit = raise_limit(needed);
    return limit >= needed ||
           fail(error, ERROR_FAILED, "the limit of %u open files is too low; raise `ulimit -Hn`",
                (guint)limit);
}

void descriptors_plug_standard(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}
