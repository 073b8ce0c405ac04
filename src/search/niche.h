/* Draws that gather at every scale around a centre or a corner of the unit cube, where rules tend
 * to leave room when they leave little. Private to search/. */
#pragma once

#include "search/rng.h"

enum {
    NICHE_DRAWS_MAX = 1 << 13,
    NICHE_HALVINGS_MAX = 40, /* the least reach is finer than a float's resolution */
    /* For a niche that lies anywhere: enough to hit one point in 10,000 all but surely. */
    UNIFORM_DRAWS_MAX = 100000,
};

/* What the coordinates of one draw have in common. */
typedef struct {
    double reach;
    double high_share;  /* shared, so that "all high" is likely in any number of dimensions */
    double loose_share; /* of coordinates that may lie anywhere */
} Niche;

static inline Niche niche_draw(Rng *rng)
{
    Niche niche = {.reach = exp2(-NICHE_HALVINGS_MAX * rng_unit(rng))};
    niche.high_share = 2 * rng_unit(rng) - 0.5;
    niche.loose_share = 2 * rng_unit(rng) - 1;
    return niche;
}

/* From 0 to 1. A `centre` of NAN stands for either end. */
static inline double niche_unit(const Niche *niche, Rng *rng, double centre)
{
    if (rng_unit(rng) < niche->loose_share)
        return rng_unit(rng);
    if (isnan(centre))
        centre = rng_unit(rng) < niche->high_share;
    double unit = centre + niche->reach * (2 * rng_unit(rng) - 1);
    return CLAMP(unit, 0, 1);
}
