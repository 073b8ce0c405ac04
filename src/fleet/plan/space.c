#include "fleet/plan/space.h"

#include <math.h>

/* Added to what a machine has, so that ten times 0.1 CPUs fit into one. */
static const double SLACK = 1e-9;

static guint parts_of(double share)
{
    return (guint)(share * GPU_PARTS + 1e-6);
}

Need need_of(const PlanBundle *bundle)
{
    Need need = {.each = &bundle->each, .n_kinds = SHAPE_KINDS, .per_trial = bundle->count};
    while (need.n_kinds > SHAPE_FIRST_CUSTOM && need.each->of[need.n_kinds - 1] <= 0)
        need.n_kinds--;
    double gpus = need.each->of[SHAPE_GPUS];
    if (gpus >= 1)
        need.gpus = (guint)ceil(MIN(gpus, G_MAXINT));
    else if (gpus > 0)
        need.parts = MAX(parts_of(gpus), 1);
    return need;
}

int need_compare(const Need *a, const Need *b)
{
    if (a->may_buy_gpus != b->may_buy_gpus)
        return b->may_buy_gpus - a->may_buy_gpus;
    return (a->worth < b->worth) - (a->worth > b->worth);
}

Space space_of(const Shape *shape)
{
    Space space = {0};
    for (guint kind = 0; kind < SHAPE_KINDS; kind++)
        space.free.of[kind] = MAX(shape->of[kind], 0) * (1 + SLACK);
    double gpus = MIN(space.free.of[SHAPE_GPUS], G_MAXUINT16);
    space.free.of[SHAPE_GPUS] = (guint)gpus;
    space.parts[0] = parts_of(gpus - (guint)gpus);
    space.n_split = space.parts[0] > 0;
    return space;
}

double space_gpus(const Space *space)
{
    guint most = 0;
    for (guint i = 0; i < space->n_split; i++)
        most = MAX(most, space->parts[i]);
    return MAX(space->free.of[SHAPE_GPUS], most * (1.0 / GPU_PARTS));
}

guint space_count(const Space *space, const Need *need, guint most)
{
    for (guint kind = 0; kind < need->n_kinds; kind++) {
        double takes = kind == SHAPE_GPUS ? need->gpus : need->each->of[kind];
        if (takes * most > space->free.of[kind])
            most = (guint)(space->free.of[kind] / takes);
    }
    if (need->parts == 0 || most == 0)
        return most;
    guint places = (guint)space->free.of[SHAPE_GPUS] * (GPU_PARTS / need->parts);
    for (guint i = 0; i < space->n_split; i++)
        places += space->parts[i] / need->parts;
    return MIN(most, places);
}

/* Each goes to the fullest GPU that has room for it. */
static void take_parts(Space *space, guint parts, guint count)
{
    while (count > 0) {
        guint best = space->n_split;
        for (guint i = 0; i < space->n_split; i++)
            if (space->parts[i] >= parts &&
                (best == space->n_split || space->parts[i] < space->parts[best]))
                best = i;
        if (best == space->n_split) {
            space->free.of[SHAPE_GPUS]--;
            /* With no room to note it, the rest of an earlier GPU is given up. */
            best = space->n_split < SPLIT_GPUS_MAX ? space->n_split++ : 0;
            space->parts[best] = GPU_PARTS;
        }
        guint taken = MIN(count, space->parts[best] / parts);
        count -= taken;
        space->parts[best] -= taken * parts;
        if (space->parts[best] == 0)
            space->parts[best] = space->parts[--space->n_split];
    }
}

void space_take(Space *space, const Need *need, guint count)
{
    for (guint kind = 0; kind < need->n_kinds; kind++) {
        double takes = kind == SHAPE_GPUS ? need->gpus : need->each->of[kind];
        space->free.of[kind] = MAX(space->free.of[kind] - takes * count, 0);
    }
    if (need->parts > 0)
        take_parts(space, need->parts, count);
}
