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

static int find_port(const GArray *spans, int first, int last)
{
    for (guint i = 0; i < spans->len; i++) {
        PortSpan span = g_array_index(spans, PortSpan, i);
        if (first <= span.last && span.first <= last)
            return MAX(first, span.first);
    }
    return 0;
}

static void add_chosen_ports(GArray *spans, const NodeType *type)
{
    g_autoptr(GRegex) flag = g_regex_new("--[a-z-]*port[= ](\\d{1,5})\\b", 0, 0, NULL);
    g_autofree char *commands = g_strjoinv("\n", type->start_commands);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(flag, commands, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *digits = g_match_info_fetch(match, 1);
        int port = (int)g_ascii_strtoll(digits, NULL, 10);
        if (port && port <= G_MAXUINT16 && !find_port(spans, port, port))
            g_array_append_vals(spans, &(PortSpan){port, port}, 1);
    }
}

GArray *exposure_ports(const Cluster *cluster)
{
    /* The store; the dashboard; and the client's server, workers and all that picks a free port. */
    static const PortSpan usual[] = {{6379, 6379}, {8265, 8265}, {10001, 65535}};
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(PortSpan));
    g_array_append_vals(spans, usual, G_N_ELEMENTS(usual));
    add_chosen_ports(spans, &cluster->head);
    for (guint i = 0; i < cluster->n_types; i++)
        add_chosen_ports(spans, &cluster->types[i]);
    return spans;
}

int exposure_find_port(const Cluster *cluster, int first, int last)
{
    g_autoptr(GArray) spans = exposure_ports(cluster);
    return find_port(spans, first, last);
}
