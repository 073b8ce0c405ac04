/* One machine, as it was last seen. Plain data, so the core can reason about it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { GPUS_MAX = 64 };

/* Ids from here up stand, in place of a trial's, for a reused worker that is between trials. */
#define DEVICES_WORKER_ID_MIN 0x80000000u

/* Bit i stands for a machine's gpus[i]. */
typedef guint64 GpuSet;
#define GPU_BIT(index) ((GpuSet)1 << (index))

typedef enum {
    GPU_FREE,   /* nobody but this run is computing on it */
    GPU_TAKEN,  /* someone else is, or another besom has it */
    GPU_SILENT, /* the driver has been asked, and has not answered for a while */
    GPU_LOST,   /* it no longer answers, or may not be computed on at all */
} GpuCondition;

/* A whole GPU, or a MIG slice, which then stands in place of its parent. */
typedef struct {
    char id[16]; /* as nvidia-smi numbers it: "3"; a slice is "3.1" */
    char uuid[96];
    char model[96];
    bool is_slice;     /* a process can use only one slice */
    bool is_exclusive; /* its compute mode allows only one process */
    bool is_hidden;    /* by an inherited CUDA_VISIBLE_DEVICES */

    GpuCondition condition;
    /* Whoever else is on it, desktops too: "pid 4242 (user, 20 GB)", "another besom, pid 7 (user)",
     * "an unseen process (20 GB)"; or "". Printable. For a lost GPU, what is wrong. */
    char others[160];

    /* Bytes. What is neither free, nor `others`, nor `untraced`, is in the Usage of some trial. */
    gint64 memory_total, memory_free; /* 0 if it does not say, as with unified memory */
    gint64 memory_others;             /* the driver's, desktops' and other people's */
    gint64 memory_untraced; /* taken to be this run's, though of no known trial, as in containers */
} Gpu;

/* What one running trial holds, in bytes. */
typedef struct {
    guint trial;
    gint64 memory;     /* what its end would free; negative when this look did not measure it */
    gint64 gpu_memory; /* on whichever of its GPUs it uses most */
} Usage;

typedef struct {
    double cpus;                      /* within affinity and cgroup quota; may be a fraction */
    gint64 memory_total, memory_free; /* within cgroup limits; caches count as free */
    guint n_gpus;
    Gpu gpus[GPUS_MAX];
} Machine;

static inline bool machine_has_free(const Machine *machine, GpuSet set)
{
    for (guint i = 0; i < machine->n_gpus; i++)
        if (set & GPU_BIT(i) && machine->gpus[i].condition != GPU_FREE)
            return false;
    return true;
}
