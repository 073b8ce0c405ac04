#include "cli/show/savings.h"

#include "search/stopper.h"

#include <math.h>
#include <stdio.h>

/* The first trials tell enough, and keep the summary instant. */
enum { REPLAYED_TRIALS_MIN = 5, REPLAYED_TRIALS_MAX = 1000, REPLAYED_POINTS_MAX = 300000 };
enum { CURVE_POINTS_MIN = 3 };

typedef struct {
    const Experiment *experiment;
    Stopper *stopper;
    guint best, n_trials;
    bool has_seen_best, loses_best;
    double points, points_needed;
    GError *error;
} Replay;

static void replay_cb(const TrialRecord *record, const char *json G_GNUC_UNUSED, void *data)
{
    Replay *replay = data;
    if (replay->error || record->reports < CURVE_POINTS_MIN || replay->points > REPLAYED_POINTS_MAX)
        return;
    g_autoptr(Course) course =
        experiment_course(replay->experiment, replay->experiment->spec, record, &replay->error);
    bool is_stopped = false;
    for (double step, values[OBJECTIVES_MAX]; course && course_next_step(course, &step, values);) {
        replay->points++;
        replay->points_needed += !is_stopped;
        is_stopped = is_stopped || stopper_report(replay->stopper, record->id, step, values);
    }
    stopper_finish(replay->stopper, record->id, is_stopped ? FINISH_PRUNED : FINISH_DONE);
    replay->n_trials++;
    replay->has_seen_best |= record->id == replay->best;
    replay->loses_best |= record->id == replay->best && is_stopped;
}

static int rough_percent(double share)
{
    return MIN((int)round(share * 20) * 5, 95);
}

static bool print_missed(const Experiment *experiment, const Tally *tally, GError **error)
{
    Spec with_rule = *experiment->spec;
    with_rule.stopping.kind = STOPPING_AUTO;
    g_autoptr(Stopper) stopper = stopper_new(&with_rule);
    Replay replay = {experiment, stopper, .best = tally->best.point};
    TrialQuery done = {.state_mask = 1U << TRIAL_DONE, .limit = REPLAYED_TRIALS_MAX};
    bool is_read = experiment_each_trial(experiment, done, replay_cb, &replay, error);
    if (is_read && replay.error) {
        g_propagate_error(error, replay.error);
        return false;
    }
    g_clear_error(&replay.error);
    if (!is_read || replay.n_trials < REPLAYED_TRIALS_MIN || replay.points == 0)
        return is_read;
    int percent = rough_percent(1 - replay.points_needed / replay.points);
    if (percent == 0)
        puts("`--stopping auto` would have saved next to nothing");
    else
        printf("`--stopping auto` would have saved about %d%% of the steps%s\n", percent,
               replay.loses_best      ? ", but stopped the best trial"
               : replay.has_seen_best ? ", and kept the best trial"
                                      : "");
    return true;
}

static void count_cb(const TrialRecord *record, const char *json G_GNUC_UNUSED, void *data)
{
    ((double *)data)[record->state] += (double)record->reports;
}

static bool print_saved(const Experiment *experiment, const Tally *tally, GError **error)
{
    double reports[TRIAL_STATE_COUNT] = {0};
    if (!experiment_each_trial(experiment, (TrialQuery){0}, count_cb, reports, error))
        return false;
    double n_done = tally->counts[TRIAL_DONE], n_pruned = tally->counts[TRIAL_PRUNED];
    double unstopped = (n_done + n_pruned) * reports[TRIAL_DONE] / n_done;
    if (n_pruned > 0)
        printf(
            "stopping early saved about %d%% of the steps\n",
            rough_percent(fmax(0, 1 - (reports[TRIAL_DONE] + reports[TRIAL_PRUNED]) / unstopped)));
    else if (reports[TRIAL_DONE] < CURVE_POINTS_MIN * n_done)
        puts("no trial could be stopped early: have the script print every objective as it goes");
    return true;
}

static void count_stages_cb(const TrialRecord *record, const char *json G_GNUC_UNUSED, void *count)
{
    *(guint *)count += record->n_stages;
}

static bool print_if_never_copied(const Experiment *experiment, GError **error)
{
    guint n_stages = 0;
    if (!experiment_each_trial(experiment, (TrialQuery){0}, count_stages_cb, &n_stages, error))
        return false;
    if (n_stages == 0)
        puts("no member was replaced, as the script ended before it could be paused; lower "
             "--interval");
    return true;
}

bool savings_print(const Experiment *experiment, const Tally *tally, GError **error)
{
    const Spec *spec = experiment->spec;
    if (tally->counts[TRIAL_DONE] == 0 || spec->repeats > 1)
        return true;
    if (spec->search == SEARCH_PBT)
        return print_if_never_copied(experiment, error);
    return spec->stopping.kind == STOPPING_NONE ? print_missed(experiment, tally, error)
                                                : print_saved(experiment, tally, error);
}
