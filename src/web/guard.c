#include "web/guard.h"

#include "base/text.h"

#include <string.h>

static bool is_proxy(const char *host, const Doorway *doorway)
{
    for (char **name = doorway->proxies; host && *name; name++)
        if (g_ascii_strcasecmp(host, *name) == 0)
            return true;
    return false;
}

/* A site can point a name of its own at this machine, but not a numeric address. */
static bool is_own(const char *host, const Doorway *doorway)
{
    return g_hostname_is_ip_address(host) || g_ascii_strcasecmp(host, "localhost") == 0 ||
           g_ascii_strcasecmp(host, doorway->host) == 0 || is_proxy(host, doorway);
}

static char *host_of(const char *url)
{
    char *host = NULL;
    g_uri_split(url, G_URI_FLAGS_NONE, NULL, NULL, &host, NULL, NULL, NULL, NULL, NULL);
    return host;
}

/* A proxy may rewrite Host, so a page is also the server's own by a name that was allowed. */
static bool is_own_origin(const char *origin, const char *authority, const Doorway *doorway)
{
    const char *rest = strstr(origin, "://");
    g_autofree char *host = host_of(origin);
    return rest &&
           (g_ascii_strcasecmp(rest + strlen("://"), authority) == 0 || is_proxy(host, doorway));
}

bool guard_check_site(struct evhttp_request *request, const Doorway *doorway, GError **error)
{
    const char *authority = request_header(request, "Host");
    const char *origin = request_header(request, "Origin");
    g_autofree char *url = g_strconcat("http://", authority, NULL);
    g_autofree char *host = authority ? host_of(url) : NULL;
    if (!host || !is_own(host, doorway))
        return fail(error, ERROR_MISTAKE,
                    "this server does not go by the name '%.100s'; if it should, start "
                    "`besom ui` with --allow-host",
                    host ? host : "");
    return !origin || is_own_origin(origin, authority, doorway) ||
           fail(error, ERROR_MISTAKE,
                "pages from %.100s may not use this server; if that is a proxy for it, "
                "start `besom ui` with --allow-host",
                origin);
}

bool guard_check_token(struct evhttp_request *request, const char *token, GError **error)
{
    static const char scheme[] = "Bearer ";
    const char *given = request_header(request, "Authorization");
    bool is_bearer = given && g_ascii_strncasecmp(given, scheme, strlen(scheme)) == 0;
    return (is_bearer && text_is_secret(given + strlen(scheme), token)) ||
           fail(error, ERROR_MISTAKE,
                "send the token of the link that `besom ui` printed, as "
                "'Authorization: Bearer TOKEN'");
}
