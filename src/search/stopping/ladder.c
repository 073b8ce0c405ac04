#include "search/stopping/ladder.h"

#include "base/number.h"

#include <math.h>

#define STEP_TOLERANCE 1e-9 /* 0.3 is at the rung 3 * 0.1 */
/* Within this share of a run's length from its end, a result is worth more than the saving. */
#define END_MARGIN 0.15

static void track_free(void *track)
{
    g_ptr_array_unref(((Track *)track)->marks);
    g_free(track);
}

void ladder_init(Ladder *ladder, const Spec *spec, double spacing)
{
    *ladder = (Ladder){
        .spec = spec,
        .spacing = spacing,
        .tracks = g_hash_table_new_full(NULL, NULL, NULL, track_free),
        .rungs = g_ptr_array_new_with_free_func((GDestroyNotify)rung_free),
        .first_rung = spec->stopping.n_rungs ? spec->stopping.rungs[0] : spec->stopping.min_step,
        .finishers = g_ptr_array_new(),
        .usual_end = NAN,
        .longest_end = NAN,
    };
}

void ladder_clear(Ladder *ladder)
{
    g_hash_table_unref(ladder->tracks);
    g_ptr_array_unref(ladder->rungs);
    g_ptr_array_unref(ladder->finishers);
}

static void reset_track(const Ladder *ladder, Track *track)
{
    *track = (Track){.trial = track->trial, .marks = track->marks, .is_owed = track->is_owed};
    for (guint o = 0; o < ladder->spec->n_objectives; o++) {
        track->by[o].loss = track->by[o].best_before = INFINITY;
        track->by[o].taught = NAN;
    }
}

Track *ladder_track(Ladder *ladder, guint trial)
{
    Track *track = g_hash_table_lookup(ladder->tracks, GUINT_TO_POINTER(trial));
    if (track)
        return track;
    track = g_malloc(sizeof *track + ladder->spec->n_objectives * sizeof *track->by);
    *track = (Track){.trial = trial, .marks = g_ptr_array_new()};
    reset_track(ladder, track);
    g_hash_table_insert(ladder->tracks, GUINT_TO_POINTER(trial), track);
    return track;
}

/* A first report is often of an untrained model, so rungs begin at the second. A counter that goes
 * on from earlier training is measured from where this run took it up. */
static void learn_scale(Ladder *ladder, double first_step, double second_step)
{
    ladder->stride = second_step - first_step;
    if (ladder->first_rung > 0)
        return;
    ladder->first_rung = second_step;
    ladder->origin = fmax(first_step - ladder->stride, 0);
}

static double step_of_level(const Ladder *ladder, guint level)
{
    if (level < ladder->rungs->len)
        return rung_step(ladder->rungs->pdata[level]);
    const Stopping *stopping = &ladder->spec->stopping;
    if (stopping->kind == STOPPING_HYPERBAND)
        return level < stopping->n_rungs ? stopping->rungs[level] : (double)INFINITY;
    if (level == RUNGS_MAX || ladder->first_rung == 0)
        return INFINITY;
    if (level == 0)
        return ladder->first_rung;
    double last = rung_step(ladder->rungs->pdata[level - 1]);
    return fmax(ladder->origin + (last - ladder->origin) * ladder->spacing, last + ladder->stride);
}

static void drop_marks(Ladder *ladder, Track *track, guint n_kept)
{
    for (guint level = n_kept; level < track->marks->len; level++)
        if (track_mark(track, level))
            rung_remove(ladder->rungs->pdata[level], track_mark(track, level));
    g_ptr_array_set_size(track->marks, (int)n_kept);
}

static void add_marks(Ladder *ladder, Track *track, const double *losses)
{
    double reach = track->step + STEP_TOLERANCE * (track->step - ladder->origin);
    for (guint level = track->marks->len; step_of_level(ladder, level) <= fmin(reach, G_MAXDOUBLE);
         level++) {
        if (level == ladder->rungs->len)
            g_ptr_array_add(ladder->rungs,
                            rung_new(step_of_level(ladder, level), ladder->spec->n_objectives));
        Rung *rung = ladder->rungs->pdata[level];
        g_ptr_array_add(track->marks, track->is_finite
                                          ? rung_add(rung, track->trial, track->step, losses)
                                          : NULL);
    }
}

void ladder_record(Ladder *ladder, Track *track, double step, const double *losses)
{
    const Spec *spec = ladder->spec;
    bool is_new = track->n_steps == 0 || step > track->step;
    if (is_new) {
        if (track->n_steps == 1 && ladder->stride == 0)
            learn_scale(ladder, track->step, step);
        track->n_steps += track->n_steps < G_MAXUINT;
        track->step = step;
        track->n_settled = track->marks->len;
        ladder->furthest_step = fmax(ladder->furthest_step, step);
    }
    double kept[OBJECTIVES_MAX];
    track->is_finite = true;
    for (guint o = 0; o < spec->n_objectives; o++) {
        if (is_new)
            track->by[o].best_before = fmin(track->by[o].best_before, track->by[o].loss);
        track->is_finite &= isfinite(losses[o]) != 0;
        if (isfinite(losses[o]))
            track->by[o].loss =
                spec->score == SCORE_BEST ? fmin(losses[o], track->by[o].best_before) : losses[o];
        kept[o] = track->by[o].loss;
    }
    guint n_reached = track->marks->len;
    drop_marks(ladder, track, track->n_settled);
    add_marks(ladder, track, kept);
    for (guint level = n_reached; level < track->marks->len; level++)
        ladder->climbers[level][ladder->n_climbs[level]++ % WITNESSES_MAX] = track;
}

static void learn_ends(Ladder *ladder)
{
    double ends[WITNESSES_MAX];
    guint count = ladder->finishers->len;
    for (guint i = 0; i < count; i++)
        ends[i] = ((const Track *)ladder->finishers->pdata[i])->step;
    number_sort(ends, count);
    ladder->usual_end = count > 0 ? ends[count / 2] : NAN;
    ladder->longest_end = count > 0 ? ends[count - 1] : NAN;
}

double ladder_best_loss(const Ladder *ladder, guint level, guint objective)
{
    return rung_best(ladder->rungs->pdata[level], objective)->by[objective].loss;
}

bool ladder_has_place(const Ladder *ladder, const Track *track, guint level, guint places,
                      bool by_best)
{
    for (guint o = 0; o < ladder->spec->n_objectives; o++) {
        double loss = by_best ? fmin(track->by[o].best_before, track->by[o].loss)
                              : track_mark(track, level)->by[o].loss;
        if (rung_has_place(ladder->rungs->pdata[level], o, loss, places))
            return true;
    }
    return false;
}

const Track *ladder_best_finisher(const Ladder *ladder, guint objective)
{
    const Track *best = NULL;
    for (guint i = 0; i < ladder->finishers->len; i++) {
        const Track *finisher = ladder->finishers->pdata[i];
        if (!best || finisher->by[objective].loss < best->by[objective].loss)
            best = finisher;
    }
    return best;
}

static bool is_best_finisher(const Ladder *ladder, guint index)
{
    for (guint o = 0; o < ladder->spec->n_objectives; o++)
        if (ladder_best_finisher(ladder, o) == ladder->finishers->pdata[index])
            return true;
    return false;
}

void ladder_add_finisher(Ladder *ladder, Track *track)
{
    if (!track->is_finite || g_ptr_array_find(ladder->finishers, track, NULL))
        return;
    if (ladder->finishers->len == WITNESSES_MAX) {
        guint oldest = 0;
        while (is_best_finisher(ladder, oldest))
            oldest++;
        g_ptr_array_remove_index(ladder->finishers, oldest);
    }
    g_ptr_array_add(ladder->finishers, track);
    learn_ends(ladder);
}

void ladder_forget(Ladder *ladder, Track *track)
{
    drop_marks(ladder, track, 0);
    reset_track(ladder, track);
    if (g_ptr_array_remove(ladder->finishers, track))
        learn_ends(ladder);
}

bool ladder_has_losses(const Ladder *ladder, const Track *track)
{
    for (guint o = 0; o < ladder->spec->n_objectives; o++)
        if (!isfinite(track->by[o].loss))
            return false;
    return true;
}

bool ladder_is_early(const Ladder *ladder, double step, double share)
{
    double end = ladder->usual_end > ladder->origin ? ladder->usual_end : ladder->furthest_step;
    return ladder->spec->stopping.min_step == 0 &&
           step - ladder->origin < share * (end - ladder->origin);
}

static bool is_near(const Ladder *ladder, double step, double end)
{
    return fabs(step - end) <= END_MARGIN * (end - ladder->origin);
}

bool ladder_is_near_end(const Ladder *ladder, double step)
{
    return is_near(ladder, step, ladder->usual_end) || is_near(ladder, step, ladder->longest_end);
}
