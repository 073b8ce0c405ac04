/* A cluster for people, on standard output. */
#pragma once

#include "runner/capacity.h"

/* `standing` is as outpost/cluster/cluster.h gives it, and `path` that of the file. */
void cluster_view_print(const json_t *standing, const char *path, bool tells_login);

/* For `plan`: each node type, how many of the smallest trials it holds, and its price. */
void cluster_view_print_types(const Capacity *capacity);
/* By the hour, of the head and the dearest workers that max_workers allow; NAN if not known. */
double cluster_view_price_max(const Supply *supply);
