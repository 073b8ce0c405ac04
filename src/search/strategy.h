/* A way to propose points. Private to search/.
 *
 * Whatever a strategy keeps is a cache: its proposals follow from the seed, the trial's number and
 * the history alone, in whichever order the results came and whether or not it proposed before. */
#pragma once

#include "search/history.h"
#include "search/rng.h"

typedef struct {
    History *history;
    guint trial;
    guint turn; /* the same, not counting the points that the user queued */
    Rng rng;    /* this trial's own stream */
} Request;

typedef struct {
    /* Fills `point` with a lawful one, not yet settled. False leaves the trial to a simpler
     * strategy. */
    bool (*propose)(void *state, Request *request, double *point);

    /* These may be NULL. */
    void *(*create)(const Spec *spec);
    void (*destroy)(void *state);
    void (*observe)(void *state, const Sample *finished);
    /* Takes back a result, just before the sample is observed with another. */
    void (*retract)(void *state, const Sample *finished);
    void (*prepare)(void *state, const History *history);
} Strategy;

/* Fails only when no point is left, or none can be found. */
extern const Strategy grid_strategy;
/* How many points were skipped, given how many the other strategies drew in vain. */
double grid_skipped(const void *state, double drawn);

extern const Strategy gp_strategy;

/* Fails with several objectives, and in a space with no ordered parameter. */
extern const Strategy cmaes_strategy;
/* Before any sample is added: the first `n_trials` are left to others, and it starts from the best
 * of them. Every later trial should be its own. */
void cmaes_take_over(void *state, guint n_trials);

extern const Strategy niche_strategy;
extern const Strategy random_strategy;
extern const Strategy sobol_strategy;
extern const Strategy tpe_strategy;
