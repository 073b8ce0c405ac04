/* The arithmetic of capacity: what is left of a machine, and what a trial would take of it. */
#pragma once

#include "devices/machine.h"
#include "spec/needs.h"

/* What the experiment may use of its machine. */
typedef struct {
    const Resources *resources;
    const Machine *machine;
    GpuSet gpus;    /* given to it, at the start or since */
    GpuSet drained; /* of those, the ones taken back for now */
    bool is_remote; /* `machine` is a boundless one, as the engine sees to what fits */
} Offer;

/* A trial's needs, with all that was left unsaid filled in. */
typedef struct {
    Needs needs;
    Amount memory; /* that must really be free: as declared, or as others have used */
    bool is_alone; /* it shares its GPUs with no other trial */
} Demand;

typedef struct {
    Amount share, memory;
} GpuAmount;

typedef struct {
    Amount pools[POOLS_MAX];
    GpuSet gpus;
    GpuAmount on[GPUS_MAX];
} Holding;

typedef struct {
    const Machine *machine;
    Amount pools[POOLS_MAX];
    Amount memory_free;
    GpuSet open; /* may be given out */
    GpuSet used; /* by some trial */
    int gpus_max;
    GpuAmount on[GPUS_MAX];
} Room;

/* A pool's index, or one of these. */
typedef int Shortage;
enum { SHORT_OF_NOTHING = POOLS_MAX, SHORT_OF_FREE_MEMORY, SHORT_OF_GPUS };

/* The share of a trial that names only its GPU memory. It keeps out those that want the whole GPU.
 */
#define SHARE_SLIVER ((Amount)1)

/* Fails as needs_at does. */
bool demand_at(const Spec *spec, const Offer *offer, const double *point, Demand *demand,
               GError **error);
Amount demand_total(const Demand *demand, int pool);
Amount demand_gpus(const Demand *demand);

/* All that the offer could ever give, once drains and other people's jobs are over. */
Room room_at_best(const Offer *offer);
/* What it could give now if no trial were running. */
Room room_when_idle(const Offer *offer);

/* Takes all of the demand, or nothing. */
Shortage room_take(Room *room, const Demand *demand, Holding *holding);
/* The same, leaving the room as it is. */
Shortage room_try(const Room *room, const Demand *demand);
/* Takes away what a trial holds already. */
void room_subtract(Room *room, const Holding *holding, Amount memory);
/* The largest part of `room`, from 0 to 1, that the demand takes of any one resource. */
double room_part(const Room *room, const Demand *demand);

static inline guint gpu_set_count(GpuSet set)
{
    return (guint)__builtin_popcountll(set);
}

/* Removes the lowest GPU from a set that is not empty, and returns its index. */
static inline guint gpu_set_pop(GpuSet *set)
{
    guint index = (guint)__builtin_ctzll(*set);
    *set &= *set - 1;
    return index;
}
