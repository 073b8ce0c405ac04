#include "devices/lock.h"

#include "base/descriptors.h"
#include "devices/procfs.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { PROBES_MAX = 256 }; /* waiting at once */

typedef struct {
    struct sockaddr_un address;
    socklen_t size;
    int fd;
} Endpoint;

static Endpoint open_endpoint(const char *uuid)
{
    Endpoint end = {.address.sun_family = AF_UNIX};
    char *name = end.address.sun_path + 1;
    g_snprintf(name, sizeof end.address.sun_path - 1, "besom/%s", uuid);
    end.size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name);
    end.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return end;
}

int lock_take(const char *uuid)
{
    Endpoint end = open_endpoint(uuid);
    if (end.fd < 0 || (bind(end.fd, (struct sockaddr *)&end.address, end.size) == 0 &&
                       listen(end.fd, PROBES_MAX) == 0))
        return end.fd;
    descriptors_close(&end.fd);
    return -1;
}

char *lock_holder(const char *uuid)
{
    Endpoint end = open_endpoint(uuid);
    if (end.fd < 0)
        return NULL;
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    bool is_connected = connect(end.fd, (struct sockaddr *)&end.address, end.size) == 0;
    bool is_full = !is_connected && errno == EAGAIN; /* held by one who no longer drops probes */
    bool is_known = is_connected && getsockopt(end.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    close(end.fd);

    if (!is_known)
        return is_connected || is_full ? g_strdup("another besom") : NULL;
    if (peer.pid == getpid())
        return g_strdup("a trial that is ending");
    if (!peer.pid) /* it is in another pid namespace */
        return g_strdup_printf("another besom (%s)", procfs_user_name(peer.uid));
    return g_strdup_printf("another besom, pid %d (%s)", peer.pid, procfs_user_name(peer.uid));
}

void lock_drop_probes(int lock)
{
    for (int i = 0, probe;
         i <= PROBES_MAX && (probe = accept4(lock, NULL, NULL, SOCK_CLOEXEC)) >= 0; i++)
        close(probe);
}
