#include "web/doorway.h"

#include "base/descriptors.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* Others on the machine may have the first of these. */
enum { FIRST_PORT = 8642, USUAL_PORTS = 50, TOKEN_BYTES = 24 };

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

static bool resolve(const char *host, Address *address, GError **error)
{
    struct addrinfo *found = NULL;
    int fault = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (fault)
        return fail(error, ERROR_MISTAKE, "--host %s: %s; give an address of this machine", host,
                    gai_strerror(fault));
    memcpy(address, found->ai_addr, MIN(found->ai_addrlen, sizeof *address));
    freeaddrinfo(found);
    return true;
}

static in_port_t *port_of(Address *address)
{
    return address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port;
}

/* -1 with errno set. Fills in the port that it got. */
static int listen_at(Address *address, int port)
{
    *port_of(address) = htons(port);
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (fd < 0 || (bind(fd, &address->any, sizeof *address) == 0 && listen(fd, SOMAXCONN) == 0 &&
                   getsockname(fd, &address->any, &(socklen_t){sizeof *address}) == 0))
        return fd;
    descriptors_close(&fd);
    return -1;
}

static int listen_usually(Address *address)
{
    for (int port = FIRST_PORT;; port++) {
        int fd = listen_at(address, port < FIRST_PORT + USUAL_PORTS ? port : 0);
        if (fd >= 0 || errno != EADDRINUSE || port == FIRST_PORT + USUAL_PORTS)
            return fd;
    }
}

static char *make_token(GError **error)
{
    guint8 secret[TOKEN_BYTES];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret) {
        error_set_errno(error, "cannot make a token");
        return NULL;
    }
    GString *token = g_string_new(NULL);
    for (size_t i = 0; i < sizeof secret; i++)
        g_string_append_printf(token, "%02x", secret[i]);
    return g_string_free(token, FALSE);
}

static void describe(Doorway *doorway, Address *address, const char *host, const char *proxies)
{
    bool is_v4 = address->any.sa_family == AF_INET;
    bool is_any = is_v4 ? address->v4.sin_addr.s_addr == INADDR_ANY
                        : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
    doorway->is_loopback = is_v4 ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                                 : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    const char *shown = is_any ? g_get_host_name() : host;
    doorway->url =
        g_uri_join(G_URI_FLAGS_NONE, "http", NULL, shown, ntohs(*port_of(address)), "", NULL, NULL);
    doorway->host = g_strdup(shown);
    doorway->proxies = g_strsplit(proxies ? proxies : "", ",", -1);
}

Doorway *doorway_open(const char *host, int port, const char *proxies, GError **error)
{
    host = host ? host : "127.0.0.1";
    Address address = {0};
    if (!resolve(host, &address, error))
        return NULL;
    g_autoptr(Doorway) doorway = g_new0(Doorway, 1);
    doorway->fd = port == DOORWAY_USUAL_PORT ? listen_usually(&address) : listen_at(&address, port);
    if (doorway->fd < 0) {
        error_set(error, ERROR_MISTAKE, "cannot listen on %s, port %d: %s; choose another %s", host,
                  ntohs(*port_of(&address)), g_strerror(errno),
                  errno == EADDRNOTAVAIL ? "--host" : "--port");
        return NULL;
    }
    describe(doorway, &address, host, proxies);
    doorway->token = make_token(error);
    return doorway->token ? g_steal_pointer(&doorway) : NULL;
}

void doorway_free(Doorway *doorway)
{
    if (!doorway)
        return;
    if (doorway->fd >= 0)
        close(doorway->fd);
    g_free(doorway->url);
    g_free(doorway->token);
    g_free(doorway->host);
    g_strfreev(doorway->proxies);
    g_free(doorway);
}
