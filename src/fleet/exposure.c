#include "fleet/exposure.h"

#include <string.h>

bool exposure_is_world(const char *range)
{
    enum { V4_BITS_MAX = 8, V6_BITS_MAX = 16 };
    const char *slash = strchr(range, '/');
    bool is_v6 = strchr(range, ':') != NULL;
    bool is_private = g_regex_match_simple("^(10\\..*/8$|f[cde]..:)", range, G_REGEX_CASELESS, 0);
    return slash && !is_private &&
           g_ascii_strtoll(slash + 1, NULL, 10) <= (is_v6 ? V6_BITS_MAX : V4_BITS_MAX);
}

static int find_chosen_port(const NodeType *type, int first, int last)
{
    g_autoptr(GRegex) flag = g_regex_new("--[a-z-]*port[= ](\\d{1,5})\\b", 0, 0, NULL);
    g_autofree char *commands = g_strjoinv("\n", type->start_commands);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(flag, commands, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *digits = g_match_info_fetch(match, 1);
        int port = (int)g_ascii_strtoll(digits, NULL, 10);
        if (port && first <= port && port <= last)
            return port;
    }
    return 0;
}

int exposure_find_port(const Cluster *cluster, int first, int last)
{
    /* The store; the dashboard; and the client's server, workers and all that picks a free port. */
    static const int usual[][2] = {{6379, 6379}, {8265, 8265}, {10001, 65535}};
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
        if (first <= usual[i][1] && usual[i][0] <= last)
            return MAX(first, usual[i][0]);
    int port = find_chosen_port(&cluster->head, first, last);
    for (guint i = 0; !port && i < cluster->n_types; i++)
        port = find_chosen_port(&cluster->types[i], first, last);
    return port;
}
