/* What a trial needs of a machine, as it follows from the trial's parameters. */
#pragma once

#include "spec/spec.h"

/* Bytes for the memories. All else is in millionths, rounded down but never to nothing, so that ten
 * tenths or three thirds fit in one. */
typedef gint64 Amount;
#define AMOUNT_WHOLE ((Amount)1000000)

/* What is simply counted. After the first two come the custom resources named in `capacity`. */
enum { POOL_CPUS, POOL_MEMORY, POOL_FIRST_CUSTOM, POOLS_MAX = 10 };
enum { BUNDLES_MAX = 8 };

/* `count` processes that each need this. */
typedef struct {
    guint count;
    Amount pools[POOLS_MAX];
    Amount gpus;       /* a share of one GPU, or a whole number of them */
    Amount gpu_memory; /* on each of its GPUs */
} Bundle;

/* The first is the main process, with a count of 1. Workers whose count is 0 are left out. What was
 * not given is 0. */
typedef struct {
    guint n_bundles;
    Bundle bundles[BUNDLES_MAX];
} Needs;

/* What the experiment says of resources, apart from any one point. */
typedef struct {
    bool gives_cpus, gives_memory, gives_gpus, gives_gpu_memory; /* in any bundle */
    bool learns_gpu_memory; /* `gpu_memory: auto`, which also sets `gives_gpu_memory` */
    bool wants_no_gpu;      /* `gpus` is given, and is plainly 0 everywhere */
    bool varies;            /* some need depends on a parameter that is not a constant */

    guint n_pools;
    const char *pool_names[POOLS_MAX]; /* "cpus", "memory", "licences" */
    Amount capacity[POOLS_MAX];        /* negative where `capacity` does not name it */
    int capacity_gpus;                 /* the most GPUs to use at once; negative for no limit */
} Resources;

const Resources *spec_resources(const Spec *spec);

/* Fails when a rule has no sound value at this point: a division by zero, a negative need, 1.5
 * GPUs. Takes well under a microsecond when nothing varies. Safe from any thread. */
bool needs_at(const Spec *spec, const double *point, Needs *needs, GError **error);

/* For engines, which count only whole GPUs: one for each process that names only its GPU memory. */
void needs_imply_gpus(const Spec *spec, Needs *needs);

/* One rule, for `besom plan`. Its strings last only for the call. */
typedef struct {
    const char *bundle; /* "main", or the workers' name */
    const char *name;   /* "cpus", "count", ... */
    const char *rule;   /* as it was written: "1 + workers" */
    double value;       /* at the point, in CPUs, GPUs, bytes or processes; NAN for `auto` */
    bool is_size;
    const char *why;    /* the author's; or NULL */
    const char *source; /* the file or flag that gave it */
} NeedRule;

typedef void NeedVisitor(const NeedRule *rule, void *data);
/* Every rule that was given, bundle by bundle. `point` is one for which needs_at succeeds. */
void needs_explain(const Spec *spec, const double *point, NeedVisitor *visit, void *data);
