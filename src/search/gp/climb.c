/* Candidates are drawn anywhere and near good trials. The best few are then mutated by ever smaller
 * steps. Unlike a gradient, that treats floats, steps, choices and rules alike: only points that
 * may be suggested are ever scored. */
#include "search/gp/climb.h"

#include <string.h>

enum {
    WIDE_BATCHES = 2,
    NEAR_BATCHES = 3,
    REFINING_BATCHES = 7,
    ELITES = 4,
};

/* Deviations of a step, as shares of a range. */
#define STEP_MAX 0.3
#define STEP_MIN 0.01

typedef struct {
    const Climb *task;
    const Space *space;
    History *history;
    Rng *rng;

    /* The elites, best first, and then the batch. Points have a value for every parameter. */
    double *points[ELITES + BATCH_MAX];
    double merits[ELITES + BATCH_MAX];
    guint n_elites, n_batched;
    double *places; /* of the batch */
} Climber;

guint place_find_axes(const Space *space, bool *is_unordered)
{
    guint count = 0;
    for (guint i = 0; i < space->n_params; i++)
        if (param_varies(&space->params[i]))
            is_unordered[count++] = !param_is_ordered(&space->params[i]);
    return count;
}

/* A parameter with no value lies in the middle, or is a choice of its own. */
void place_of(const Space *space, const double *point, double *place)
{
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        if (!param_varies(param))
            continue;
        if (param_is_ordered(param))
            *place++ = isnan(point[i]) ? 0.5 : param_to_unit(param, point[i]);
        else
            *place++ = isnan(point[i]) ? -1 : point[i];
    }
}

static double step_from(const Param *param, double value, double step, Rng *rng)
{
    return param_is_ordered(param) ? param_moved(param, value, step * rng_bell(rng))
                                   : param_from_unit(param, rng_unit(rng));
}

/* A discrete value cannot move a little, so with small steps it moves seldom. */
static double readiness(const Param *param, double step)
{
    return isinf(param_count(param)) ? 1 : step / STEP_MAX;
}

/* Adds a mutant of `parent`, or with none any point, to the batch if it is lawful. */
static void offer(Climber *climber, const double *parent, double step)
{
    const Space *space = climber->space;
    Rng *rng = climber->rng;
    double *point = climber->points[ELITES + climber->n_batched];
    double share = pow(rng_unit(rng), 2);
    guint sure_axis = rng_bits(rng) % climber->task->n_varying;
    for (guint i = 0, axis = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        if (!param_varies(param) || !parent || isnan(parent[i]))
            point[i] = param_from_unit(param, rng_unit(rng));
        else if (axis == sure_axis || rng_unit(rng) < share * readiness(param, step))
            point[i] = step_from(param, parent[i], step, rng);
        else
            point[i] = parent[i];
        axis += param_varies(param);
    }
    if (history_judge(climber->history, point) == VERDICT_LAWFUL)
        place_of(space, climber->history->judged->point,
                 &climber->places[climber->n_batched++ * climber->task->n_axes]);
}

static void swap_candidates(Climber *climber, guint a, guint b)
{
    double *point = climber->points[a], merit = climber->merits[a];
    climber->points[a] = climber->points[b];
    climber->merits[a] = climber->merits[b];
    climber->points[b] = point;
    climber->merits[b] = merit;
}

static void promote_batch(Climber *climber)
{
    double *merits = climber->merits;
    if (climber->n_batched > 0)
        climber->task->merit(climber->task->data, climber->places, climber->n_batched,
                             &merits[ELITES]);
    for (guint i = ELITES; i < ELITES + climber->n_batched; i++) {
        guint rank = 0;
        while (rank < climber->n_elites && merits[rank] > merits[i])
            rank++;
        if (rank == ELITES || (rank < climber->n_elites && merits[rank] == merits[i]))
            continue;
        climber->n_elites = MIN(climber->n_elites + 1, ELITES);
        for (; rank < climber->n_elites; rank++)
            swap_candidates(climber, rank, i);
    }
    climber->n_batched = 0;
}

/* From 0 up to `count`, and more often low. */
static guint draw_rank(Rng *rng, guint count)
{
    return count * pow(rng_unit(rng), 2);
}

/* From the largest step at 0 to the smallest at 1. */
static double step_at(double progress)
{
    return STEP_MAX * pow(STEP_MIN / STEP_MAX, progress);
}

/* A lesson's value may lie between two steps. */
static void copy_start(const Space *space, const Sample *sample, double *start)
{
    for (guint i = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        start[i] = sample->point[i];
        if (sample_is_lesson(sample) && !isnan(start[i]) && param_varies(param))
            start[i] = param_from_unit(param, param_to_unit(param, start[i]));
    }
}

/* `start` is scratch. */
static void search(Climber *climber, double *start)
{
    const Climb *task = climber->task;
    Rng *rng = climber->rng;
    for (guint batch = 0; !task->is_local && batch < WIDE_BATCHES; batch++) {
        for (guint i = 0; i < BATCH_MAX; i++)
            offer(climber, NULL, 0);
        promote_batch(climber);
    }
    for (guint batch = 0; batch < NEAR_BATCHES; batch++) {
        for (guint i = 0; i < BATCH_MAX; i++) {
            copy_start(climber->space, task->starts[draw_rank(rng, task->n_starts)], start);
            offer(climber, start, step_at(pow(rng_unit(rng), 2)));
        }
        promote_batch(climber);
    }
    for (guint batch = 0; climber->n_elites > 0 && batch < REFINING_BATCHES; batch++) {
        for (guint i = 0; i < BATCH_MAX; i++)
            offer(climber, climber->points[draw_rank(rng, climber->n_elites)],
                  step_at((batch + 2 * rng_unit(rng)) / REFINING_BATCHES));
        promote_batch(climber);
    }
}

bool climb(const Climb *task, Request *request, double *point)
{
    const Space *space = request->history->space;
    g_autofree double *points = g_new(double, (ELITES + BATCH_MAX) * space->n_params);
    g_autofree double *places = g_new0(double, BATCH_MAX * task->n_axes);
    Climber climber = {task, space, request->history, &request->rng, .places = places};
    for (guint i = 0; i < ELITES + BATCH_MAX; i++)
        climber.points[i] = &points[i * space->n_params];
    search(&climber, point);
    if (climber.n_elites > 0)
        memcpy(point, climber.points[0], space->n_params * sizeof *point);
    return climber.n_elites > 0;
}
