/* The head as a machine: found, started or launched, and waited for. */
#pragma once

#include "outpost/cluster/site.h"

/* In the state folder, from before a head is ordered until the cloud has listed it. */
#define MACHINE_ORDER_NAME "order.json"

/* Whether this user launched the head, from here. */
bool machine_is_own(const Site *site);

/* With the site locked and prepared: makes the one head run, and waits until ssh gets in.
 * `*was_off` tells whether this call launched or started it, also when it fails. */
bool machine_provide(Site *site, bool *was_off, GError **error);
/* For a head that was just listed: starts it if it has stopped, for that `purpose`, but not its
 * Ray. It stops itself again. */
bool machine_wake(Site *site, const char *purpose, GError **error);
/* Lists the machines, and waits for a head that was ordered just now to be among them. */
bool machine_list(Site *site, GError **error);
/* After which a head that nothing has set up stops itself. */
double machine_neglect_s(const Cluster *cluster);
