/* Decides whether a GPU is free, and whose its memory is. It does no I/O. */
#pragma once

#include "devices/machine.h"
#include "devices/sighting.h"

/* What the driver cannot tell. */
typedef struct {
    const Gpu *at_claim;  /* as it was before the trials now on it came; NULL if there are none */
    bool was_just_ours;   /* so its utilisation, which lags, may be an ended trial's */
    bool is_in_container; /* where the driver's pids may be the host's */
    bool has_traced;      /* some listed pid has been found to be a trial's */
    const char *holder;   /* who else has its lock, or NULL */
} Situation;

/* Sets the condition, `others`, `is_exclusive` and memory of `gpu`. */
void judge_gpu(const Sighting *sighting, const Situation *situation, Gpu *gpu);
