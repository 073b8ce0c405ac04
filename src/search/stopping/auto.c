/* The rule with no settings. At close rungs it stops the hindmost, and those that would not beat
 * the best result even if they kept their pace, which learning curves seldom do. It leaves alone
 * the rungs whose order is seen to mislead. */
#include "base/number.h"
#include "search/stopping/forecast.h"
#include "search/stopping/rule.h"

#include <math.h>

#define EARLY_SHARE 0.03
#define SHARE_KEPT 0.75
/* A run whose end is not known is taken to last so many times as long as it has. */
#define UNKNOWN_LENGTH 2
/* Until a trial is done nothing shows whether stopping is safe, so only this share of the budget's
 * trials is staked on it. */
#define BLIND_SHARE 0.25

static double auto_spacing(const Spec *spec G_GNUC_UNUSED)
{
    return G_SQRT2;
}

/* Trials that are all stopped early could never show that it was wrong. So the ever rarer trials 3,
 * 6, 10, 15 and so on get through the opening whatever they score. */
static bool is_scout(guint trial)
{
    double root = sqrt(8.0 * trial + 1);
    return root == floor(root);
}

static bool holds_back(const Ladder *ladder, const Track *track, guint level)
{
    const Spec *spec = ladder->spec;
    if (track->n_steps < 2 || ladder_is_early(ladder, track->step, EARLY_SHARE))
        return true;
    if (ladder->finishers->len == 0)
        return spec->budget.trials > 0 && ladder->n_cuts >= BLIND_SHARE * spec->budget.trials;
    if (is_scout(track->trial) && forecast_is_opening(ladder, level))
        return true;
    for (guint o = 0; o < spec->n_objectives; o++)
        if (!forecast_trusts(ladder, level, o))
            return true;
    return false;
}

static double steps_left(const Ladder *ladder, double step)
{
    double end = ladder->furthest_step;
    if (!(step <= ladder->longest_end))
        end = fmax(end, ladder->origin + UNKNOWN_LENGTH * (step - ladder->origin));
    return end - step;
}

static bool could_win(const Ladder *ladder, const Track *track, guint level, guint objective)
{
    const Mark *mark = track_mark(track, level);
    const Mark *before = level > 0 ? track_mark(track, level - 1) : NULL;
    if (!before || before->step == mark->step)
        return true;
    double loss = mark->by[objective].loss;
    double pace = fmax(before->by[objective].loss - loss, 0) / (mark->step - before->step);
    double target = forecast_target(ladder, objective);
    if (ladder->finishers->len == 0) /* the highest rung may hold only a poor trial so far */
        target = fmin(target, ladder_best_loss(ladder, level - 1, objective));
    return loss - pace * steps_left(ladder, mark->step) < target;
}

static bool is_promising(const Ladder *ladder, const Track *track, guint level, guint objective)
{
    const Rung *rung = ladder->rungs->pdata[level];
    double loss = track_mark(track, level)->by[objective].loss;
    const Track *best = ladder_best_finisher(ladder, objective);
    if (best && track_mark(best, level) && loss < track_mark(best, level)->by[objective].loss)
        return true;
    return rung_has_place(rung, objective, loss, SHARE_KEPT * rung_count(rung)) &&
           could_win(ladder, track, level, objective);
}

static bool auto_spares(const Ladder *ladder, const Track *track, guint level)
{
    for (guint o = 0; o < ladder->spec->n_objectives; o++)
        if (is_promising(ladder, track, level, o))
            return true;
    return holds_back(ladder, track, level);
}

/* Of trials that start together, the first to report would else lead all the way, however bad. */
static bool auto_is_overtaken(const Ladder *ladder, const Track *track, guint level)
{
    if (ladder->spec->n_objectives > 1 || level == 0 || !track_mark(track, level - 1))
        return false;
    double best_before = ladder_best_loss(ladder, level - 1, 0);
    return best_before < track_mark(track, level - 1)->by[0].loss &&
           best_before < track_mark(track, level)->by[0].loss;
}

static char *auto_describe(const Spec *spec)
{
    if (spec->stopping.min_step == 0)
        return g_strdup("auto");
    return g_strdup_printf("auto, from step %s", number_brief(spec->stopping.min_step).text);
}

const Rule auto_rule = {auto_spacing, auto_spares, auto_describe,
                        .is_overtaken = auto_is_overtaken};
