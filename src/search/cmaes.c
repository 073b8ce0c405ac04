/* CMA-ES over a history that others may have begun, and whose results come in any order.
 *
 * The first samples found an evolution, and the rest, in the order of their numbers, are its
 * generations. One counts as soon as half of it is over, so nothing waits for a slow trial. The
 * evolution is kept as it was before each generation that still has a trial running, and goes
 * forward from there again when that result comes. */
#include "search/evolution.h"
#include "search/strategy.h"

enum {
    OPENING_SAMPLES_MIN = 8,
    /* Under a stopping rule results change, so a stage is kept this often to go forward from. */
    STAGE_SAMPLES = 512,
};

typedef struct {
    Evolution *evolution;
    guint n_samples;   /* that it has been through */
    guint last_number; /* of those */
} Stage;

typedef struct {
    bool is_suited;
    guint n_foreign; /* trials that another strategy proposes first */
    GArray *stages;  /* oldest first */
    GPtrArray *ranked;
} Cmaes;

static void stage_clear(void *stage)
{
    evolution_free(((Stage *)stage)->evolution);
}

static void *cmaes_create(const Spec *spec)
{
    Cmaes *cmaes = g_new0(Cmaes, 1);
    cmaes->is_suited = spec->n_objectives == 1 && evolution_suits(&spec->space);
    cmaes->stages = g_array_new(false, false, sizeof(Stage));
    g_array_set_clear_func(cmaes->stages, stage_clear);
    cmaes->ranked = g_ptr_array_new();
    return cmaes;
}

static void cmaes_destroy(void *state)
{
    Cmaes *cmaes = state;
    g_array_unref(cmaes->stages);
    g_ptr_array_unref(cmaes->ranked);
    g_free(cmaes);
}

void cmaes_take_over(void *state, guint n_trials)
{
    ((Cmaes *)state)->n_foreign = n_trials;
}

static Stage *last_stage(const Cmaes *cmaes)
{
    return &g_array_index(cmaes->stages, Stage, cmaes->stages->len - 1);
}

static void cmaes_observe(void *state, const Sample *finished)
{
    Cmaes *cmaes = state;
    while (cmaes->stages->len > 0 && last_stage(cmaes)->last_number >= finished->number)
        g_array_remove_index(cmaes->stages, cmaes->stages->len - 1);
}

static int compare_losses(const void *a, const void *b)
{
    double left = (*(Sample *const *)a)->loss, right = (*(Sample *const *)b)->loss;
    return (left > right) - (left < right);
}

/* Moves `stage` past `count` samples, and ranks those of them that are over. */
static const Sample *const *take(Cmaes *cmaes, const History *history, guint count, Stage *stage)
{
    g_ptr_array_set_size(cmaes->ranked, 0);
    for (guint k = 0; k < count; k++) {
        Sample *sample = history->samples->pdata[stage->n_samples++];
        stage->last_number = sample->number;
        if (!isnan(sample->loss))
            g_ptr_array_add(cmaes->ranked, sample);
    }
    g_ptr_array_sort(cmaes->ranked, compare_losses);
    return (const Sample *const *)cmaes->ranked->pdata;
}

static void cmaes_prepare(void *state, const History *history)
{
    Cmaes *cmaes = state;
    guint n_opening = MAX(history->n_lessons + cmaes->n_foreign, OPENING_SAMPLES_MIN);
    if (!cmaes->is_suited || history->samples->len < n_opening)
        return;
    if (cmaes->stages->len == 0) {
        Stage first = {0};
        const Sample *const *ranked = take(cmaes, history, n_opening, &first);
        first.evolution = evolution_new(history->spec, ranked, cmaes->ranked->len);
        g_array_append_val(cmaes->stages, first);
    }
    History judge = *history; /* judging writes only to scratch */
    for (;;) {
        Stage next = *last_stage(cmaes);
        guint population = evolution_population(next.evolution);
        if (next.n_samples + population > history->samples->len)
            return;
        const Sample *const *ranked = take(cmaes, history, population, &next);
        bool is_landmark = history->spec->stopping.kind != STOPPING_NONE &&
                           next.n_samples % STAGE_SAMPLES < population;
        if (cmaes->ranked->len < population || is_landmark) {
            next.evolution = evolution_copy(next.evolution);
            g_array_set_size(cmaes->stages, cmaes->stages->len + 1);
        }
        if (2 * cmaes->ranked->len >= population)
            evolution_advance(next.evolution, &judge, ranked, cmaes->ranked->len);
        *last_stage(cmaes) = next;
    }
}

static bool cmaes_propose(void *state, Request *request, double *point)
{
    Cmaes *cmaes = state;
    cmaes_prepare(cmaes, request->history);
    return cmaes->stages->len > 0 &&
           evolution_propose(last_stage(cmaes)->evolution, request->history, request->trial, point);
}

const Strategy cmaes_strategy = {
    .propose = cmaes_propose,
    .create = cmaes_create,
    .destroy = cmaes_destroy,
    .observe = cmaes_observe,
    .prepare = cmaes_prepare,
};
