/* What is free on one machine, and how processes fit into it. Private to the plan. */
#pragma once

#include "fleet/plan.h"

enum {
    GPU_PARTS = 10000, /* Ray counts in these */
    SPLIT_GPUS_MAX = 16,
};

/* A bundle of a demand. */
typedef struct {
    const Shape *each;
    guint n_kinds;     /* after so many it takes nothing */
    guint gpus, parts; /* whole GPUs, or parts of one */
    guint per_trial;
    bool may_buy_gpus; /* it needs some, or no type without any could hold it */
    double worth;      /* roughly, the price of what one process takes */
} Need;

typedef struct {
    Shape free; /* of the GPUs, those that are wholly free */
    guint n_split;
    guint16 parts[SPLIT_GPUS_MAX]; /* left on each GPU that is in use */
} Space;

/* Without `may_buy_gpus` and `worth`, which depend on the types. */
Need need_of(const PlanBundle *bundle);
/* Those that may buy GPUs first, since others can ride along; then the largest. */
int need_compare(const Need *a, const Need *b);

/* As a machine counts them: whole ones, or parts of one. */
static inline double need_gpus(const Need *need)
{
    return need->gpus + need->parts * (1.0 / GPU_PARTS);
}

Space space_of(const Shape *shape);
/* The most GPUs that one process could get. */
double space_gpus(const Space *space);
/* How many such processes fit, up to `most`. */
guint space_count(const Space *space, const Need *need, guint most);
/* They must fit. */
void space_take(Space *space, const Need *need, guint count);

static inline bool space_holds(const Space *space, const Need *need)
{
    for (guint kind = 0; kind < need->n_kinds; kind++)
        if (kind != SHAPE_GPUS && need->each->of[kind] > space->free.of[kind])
            return false;
    return space->free.of[SHAPE_GPUS] >= need->gpus + (need->parts > 0) ||
           (need->parts > 0 && space_count(space, need, 1));
}
