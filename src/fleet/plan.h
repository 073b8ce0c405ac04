/* Which machines to ask for: a pure function of the demand, the machines and the node types. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* After these come custom resources. */
enum { SHAPE_CPUS, SHAPE_GPUS, SHAPE_MEMORY, SHAPE_FIRST_CUSTOM, SHAPE_KINDS = 12 };

/* What a machine has or a process takes, in CPUs, GPUs and bytes. A process takes a share of one
 * GPU, or a whole number of them. */
typedef struct {
    double of[SHAPE_KINDS];
} Shape;

/* `count` processes, each of which must be on one machine. */
typedef struct {
    guint count;
    Shape each;
} PlanBundle;

/* `count` trials that are alike. A trial is of use only with all its bundles. */
typedef struct {
    guint count;
    const PlanBundle *bundles;
    guint n_bundles;
} PlanDemand;

typedef struct {
    Shape shape;
    double price;  /* above 0 */
    guint most;    /* that may be asked for now */
    bool is_short; /* the cloud refuses it for now, so it is not asked for */
} PlanType;

typedef struct {
    const PlanDemand *demands; /* where not all can be served, the earlier go first */
    guint n_demands;
    /* What is free on each machine that runs or is on its way. 2.5 GPUs are two and half of one. */
    const Shape *rooms;
    guint n_rooms;
    const PlanType *types;
    guint n_types;
    guint most;       /* new machines, over all types */
    double price_max; /* of them together; may be INFINITY */
} PlanInput;

typedef struct {
    guint *counts;   /* of new machines, for each type */
    guint *unserved; /* trials that get no place, for each demand */
    bool *is_used;   /* for each room, whether anything was placed in it */
    double price;
} FleetPlan;

/* Serves as many trials as it can, as cheaply as it can. It buys no machine with GPUs for processes
 * that need none, if a type without GPUs could hold them, even one that is short or at its most.
 * Such processes do ride along on machines that others need. */
FleetPlan fleet_plan(const PlanInput *input);
void fleet_plan_clear(FleetPlan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FleetPlan, fleet_plan_clear)

/* `count` processes of one shape on one machine. */
typedef struct {
    guint machine; /* a room's index, or for a new machine a number of its own above those */
    int type;      /* of a new machine; else -1 */
    guint count;
    const Shape *each;
} PlanPlacement;

/* The same plan, with the proof that it holds: adds to `placements` where each process would go. */
FleetPlan fleet_plan_placed(const PlanInput *input, GArray *placements);
