#pragma once

#include "base/error.h"

#include <sys/socket.h>

/* Closes it unless it is -1, and makes it -1. errno stays as it was. */
void descriptors_close(int *fd);
#define auto_fd __attribute__((cleanup(descriptors_close))) int

enum { DESCRIPTORS_SENT_MAX = 64 };
/* Room for so many in a message. */
typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(DESCRIPTORS_SENT_MAX * sizeof(int))];
} Enclosure;

/* As send(2) on a Unix socket, but with copies of `fds` enclosed, and with no EINTR or SIGPIPE. */
ssize_t descriptors_send(int to, const void *bytes, size_t size, const int *fds, guint n_fds);

/* Raises the limit on descriptors to `count`, as far as it may be raised. */
void descriptors_allow(guint count);

/* Makes sure of room for the few dozen that any work may open without asking. The limit is raised
 * only as far as needed, as trials inherit it and some programs choke on a high one. */
bool descriptors_keep_spare(GError **error);

/* Fills the places of closed standard streams, or else a file that is opened later would get what
 * is meant for them. Writing to them still fails. */
void descriptors_plug_standard(void);
