/* Whether a firewall's rule lets the world reach Ray, which runs any command that it is sent. */
#pragma once

#include "spec/cluster.h"

typedef struct {
    int first, last;
} PortSpan;

/* Whether a range such as "0.0.0.0/0" or "2000::/3" is more than one organisation's. */
bool exposure_is_world(const char *range);
/* Of PortSpan: the TCP ports on which the cluster's Ray may listen. */
GArray *exposure_ports(const Cluster *cluster);
/* One of those from `first` to `last`, or 0. */
int exposure_find_port(const Cluster *cluster, int first, int last);
