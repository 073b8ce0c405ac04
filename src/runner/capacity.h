/* What an experiment may use of this machine, and how many of its trials that holds. */
#pragma once

#include "backends/container/runtime.h"
#include "core/sizing.h"
#include "devices/devices.h"
#include "fleet/supply.h"

typedef struct {
    const Spec *spec;
    Devices *devices; /* NULL for a remote back end */
    Runtime *runtime; /* for containers on this machine, once a run is about to begin; else NULL */
    GpuSet given;     /* by the spec, before any `besom gpu add` */
    GString *changes_unseen; /* to GPUs that this tuner cannot see, kept for one that can */
    const Supply *supply;    /* of the spec's `cluster`; to be set before capacity_size */
    Needs smallest;          /* of the trial that such a cluster holds most of */
    Offer offer;
    Sizing sizing;
} Capacity;

/* `gpu_changes` is what capacity_gpu_changes gave in an earlier run; or NULL. */
Capacity *capacity_open(const Spec *spec, const char *gpu_changes, GError **error);
void capacity_free(Capacity *capacity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capacity, capacity_free)

/* sizing_decide, at first and after any change to the spec or the offer. */
bool capacity_size(Capacity *capacity, GError **error);

/* The GPUs that were added and drained, by UUID, since numbers can change. The caller frees it. */
char *capacity_gpu_changes(const Capacity *capacity);
