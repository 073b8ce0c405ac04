#include "search/stopping/forecast.h"

#include <math.h>

#define OPENING_SHARE 0.2
/* Rank correlations. They are low, since the trials that get far are more alike than the rest. */
#define OPENING_CORRELATION_MIN 0.4
#define END_CORRELATION_MIN 0.2
/* Bounds on the factor by which a trial's lag behind the best is taken to change. */
#define LAG_FACTOR_MIN 0.25
#define LAG_FACTOR_MAX 2

/* Twice its distance from the middle rank. */
static int centred_rank(const double *losses, guint count, guint index)
{
    int rank = 0;
    for (guint i = 0; i < count; i++)
        rank += (losses[i] < losses[index]) - (losses[i] > losses[index]);
    return rank;
}

/* Some trials' losses at a rung, and later. */
typedef struct {
    double early[WITNESSES_MAX], late[WITNESSES_MAX];
    guint count;
} Pairs;

static void add_pair(Pairs *pairs, const Mark *early, guint objective, double late)
{
    if (!early)
        return;
    pairs->early[pairs->count] = early->by[objective].loss;
    pairs->late[pairs->count++] = late;
}

/* Spearman's, and 1 where there is no later order to foretell. */
static double correlation(const Pairs *pairs)
{
    int agreement = 0, spread = 0;
    for (guint i = 0; i < pairs->count; i++) {
        int late_rank = centred_rank(pairs->late, pairs->count, i);
        agreement += centred_rank(pairs->early, pairs->count, i) * late_rank;
        spread += late_rank * late_rank;
    }
    return spread > 0 ? (double)agreement / spread : 1;
}

static bool foretells_end(const Ladder *ladder, guint level, guint objective)
{
    Pairs pairs = {0};
    for (guint i = 0; i < ladder->finishers->len; i++) {
        const Track *finisher = ladder->finishers->pdata[i];
        add_pair(&pairs, track_mark(finisher, level), objective, finisher->by[objective].loss);
    }
    return correlation(&pairs) >= END_CORRELATION_MIN;
}

bool forecast_is_opening(const Ladder *ladder, guint level)
{
    double step = rung_step(ladder->rungs->pdata[level]);
    return step - ladder->origin < OPENING_SHARE * (ladder->usual_end - ladder->origin);
}

static bool outlasts_opening(const Ladder *ladder, guint level, guint objective)
{
    guint later = level;
    while (later + 1 < ladder->rungs->len && forecast_is_opening(ladder, later))
        later++;
    Pairs pairs = {0};
    for (guint i = 0; i < WITNESSES_MAX && ladder->climbers[later][i]; i++) {
        const Track *climber = ladder->climbers[later][i];
        if (track_mark(climber, later))
            add_pair(&pairs, track_mark(climber, level), objective,
                     track_mark(climber, later)->by[objective].loss);
    }
    return correlation(&pairs) >= OPENING_CORRELATION_MIN;
}

bool forecast_trusts(const Ladder *ladder, guint level, guint objective)
{
    return foretells_end(ladder, level, objective) && outlasts_opening(ladder, level, objective);
}

double forecast_target(const Ladder *ladder, guint objective)
{
    const Track *best = ladder_best_finisher(ladder, objective);
    double target = best ? best->by[objective].loss : INFINITY;
    for (guint level = ladder->rungs->len; level > 0; level--)
        if (rung_count(ladder->rungs->pdata[level - 1]) > 0)
            return fmin(target, ladder_best_loss(ladder, level - 1, objective));
    return target;
}

static double lag_at(const Ladder *ladder, const Track *track, guint level, guint objective)
{
    return track_mark(track, level)->by[objective].loss -
           ladder_best_loss(ladder, level, objective);
}

/* A last value would tell the searcher that whatever was stopped early is bad, and draw it to fast
 * starters. So a trial is taken to end as far behind the target as it was behind the best at its
 * last rung, after that lag has changed once more as it did since the rung before. */
double forecast_loss(const Ladder *ladder, const Track *track, guint objective)
{
    double last = track->by[objective].loss;
    guint level = track->marks->len - 1;
    if (track->marks->len == 0 || !track_mark(track, level))
        return last;
    double target = forecast_target(ladder, objective),
           lag = lag_at(ladder, track, level, objective);
    if (lag > 0 && level > 0 && track_mark(track, level - 1)) {
        double factor = lag / lag_at(ladder, track, level - 1, objective);
        lag *= CLAMP(factor, LAG_FACTOR_MIN, LAG_FACTOR_MAX);
    }
    double loss = target + lag;
    return isfinite(loss) ? loss : last;
}
