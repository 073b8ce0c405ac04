/* A plan in the making: machines, and the processes on each. Private to the plan. */
#pragma once

#include "fleet/plan/space.h"

typedef struct {
    Space space;
    int type;      /* -1 for a room */
    guint room;    /* its index in the input */
    int last_load; /* -1 while it is empty */
} Machine;

typedef struct {
    const Need *need;
    guint count;
    int previous; /* on the same machine; or -1 */
} Load;

typedef struct {
    const PlanInput *input;
    Space *empty;     /* a machine of each type */
    guint *by_price;  /* the types that the cloud has, the cheapest first */
    guint n_offered;  /* of those */
    GArray *machines; /* of Machine: `n_rooms` rooms, then those that are bought */
    guint n_rooms;
    GArray *loads; /* of Load */
    guint *counts; /* bought, of each type */
    double price;

    GArray *sieve;   /* what is free on each machine, coarsely */
    GArray *journal; /* machines as they were at the mark */
    guint n_marked;  /* machines at the mark */
    guint n_marked_loads;
} Packing;

void packing_init(Packing *packing, const PlanInput *input);
void packing_clear(Packing *packing);

static inline Machine *packing_machine(const Packing *packing, guint index)
{
    return &g_array_index(packing->machines, Machine, index);
}

static inline const Load *packing_load(const Packing *packing, int index)
{
    return index < 0 ? NULL : &g_array_index(packing->loads, Load, index);
}

static inline bool packing_has_gpus(const Packing *packing, guint type)
{
    return packing->input->types[type].shape.of[SHAPE_GPUS] > 0;
}

/* Whether a new machine of that type holds such a process, and may be bought for its sake. */
static inline bool packing_suits(const Packing *packing, guint type, const Need *need)
{
    return (need->may_buy_gpus || !packing_has_gpus(packing, type)) &&
           space_holds(&packing->empty[type], need);
}

/* Before any is bought. */
void packing_add_room(Packing *packing, guint room);
/* What is left of the input's limits. */
guint packing_machines_left(const Packing *packing);
double packing_price_left(const Packing *packing);
/* Returns the new machine's index. It does not look at the limits. */
guint packing_buy(Packing *packing, guint type);
/* Takes all from a room. A bought machine is given back, and the last takes its index. */
void packing_empty(Packing *packing, guint index);

/* The first machine from `start` on that could hold one such process; else the number of them. */
guint packing_find(const Packing *packing, const Need *need, guint start);
/* Puts there as many as fit, up to `most`, and returns how many. */
guint packing_put(Packing *packing, guint index, const Need *need, guint most);

/* Undoing takes back what was bought and put since the mark. */
void packing_mark(Packing *packing);
void packing_undo(Packing *packing);

/* Changes each bought machine for the cheapest type that holds what is on it. */
void packing_shrink(Packing *packing);
