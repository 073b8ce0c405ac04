/* What sinfo says of the partition, or partitions, that jobs go to. */
#pragma once

#include "spec/spec.h"

/* What a node has, or a process needs, in Slurm's units. */
typedef struct {
    gint64 cpus, memory_mib, gpus;
} Share;

typedef struct Partition Partition;

extern const char *const PARTITION_QUERY[];

/* From what PARTITION_QUERY prints. It has no nodes if that does not show the partition. */
Partition *partition_parse(const char *text, const BackendSpec *backend);
void partition_free(Partition *partition);

/* Whether a job that asks for no time limit surely gets one. */
bool partition_limits_time(const Partition *partition);
/* Those that are down count too. */
gint64 partition_count_nodes(const Partition *partition);
/* How many times `share` fits on the node where it fits most often. */
gint64 partition_fit(const Partition *partition, Share share);
