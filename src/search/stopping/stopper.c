/* What every rule shares: divergence, when a rule is asked, pausing, and the queue of lessons. */
#include "search/stopper.h"

#include "search/loss.h"
#include "search/stopping/forecast.h"
#include "search/stopping/rule.h"

#include <math.h>

enum {
    /* Lessons are revised after each finish at first, then as the finishes grow by this part. */
    REVISION_PARTS = 32,
    REVISED_MAX = 256, /* the latest, which is about as far back as a searcher looks closely */
};

static const Rule *const rules[] = {
    [STOPPING_AUTO] = &auto_rule,
    [STOPPING_ASHA] = &asha_rule,
    [STOPPING_MEDIAN] = &median_rule,
    [STOPPING_HYPERBAND] = &hyperband_rule,
};

/* The earliest that any trial had a finite value of an objective. */
typedef struct {
    double step;
    guint n_steps;
} Onset;

struct Stopper {
    const Spec *spec;
    const Rule *rule;
    Ladder ladder;
    Onset onsets[OBJECTIVES_MAX];
    guint64 n_steps, n_changes; /* reports of a new step, and those that changed a step's losses */
    GQueue owed;                /* of tracks whose lessons are due */
    Track *latest[REVISED_MAX]; /* to begin reporting, as a ring */
    guint n_begun, n_finishes, n_finishes_revised;
};

char *stopping_describe(const Spec *spec)
{
    if (spec->stopping.kind == STOPPING_NONE)
        return g_strdup(stopping_kind_name(STOPPING_NONE));
    return rules[spec->stopping.kind]->describe(spec);
}

Stopper *stopper_new(const Spec *spec)
{
    g_assert(spec->stopping.kind != STOPPING_NONE);
    Stopper *stopper = g_new0(Stopper, 1);
    stopper->spec = spec;
    stopper->rule = rules[spec->stopping.kind];
    ladder_init(&stopper->ladder, spec, stopper->rule->spacing(spec));
    for (guint o = 0; o < spec->n_objectives; o++)
        stopper->onsets[o] = (Onset){INFINITY, G_MAXUINT};
    return stopper;
}

void stopper_free(Stopper *stopper)
{
    if (!stopper)
        return;
    ladder_clear(&stopper->ladder);
    g_queue_clear(&stopper->owed);
    g_free(stopper);
}

static bool pauses(const Stopper *stopper)
{
    return stopper->rule->places && spec_may_pause(stopper->spec);
}

/* A paused trial waits at the highest rung where it has a mark. */
static void set_paused(Stopper *stopper, Track *track, bool is_paused)
{
    guint level = track->marks->len;
    while (level > 0 && !track_mark(track, level - 1))
        level--;
    if (level > 0)
        rung_set_paused(stopper->ladder.rungs->pdata[level - 1], track_mark(track, level - 1),
                        is_paused);
}

/* Trials' counters may move at different paces, so a value is overdue only if it is late both by
 * the counter and by the number of reports. */
static bool has_diverged(Stopper *stopper, const Track *track, const double *losses)
{
    bool is_overdue = false;
    for (guint o = 0; o < stopper->spec->n_objectives; o++) {
        Onset *onset = &stopper->onsets[o];
        if (isfinite(losses[o]))
            *onset = (Onset){fmin(onset->step, track->step), MIN(onset->n_steps, track->n_steps)};
        else
            is_overdue |= track->step >= onset->step && track->n_steps >= onset->n_steps;
    }
    return is_overdue;
}

static bool leads(const Stopper *stopper, const Track *track, guint level)
{
    const Ladder *ladder = &stopper->ladder;
    return rung_has_on_front(ladder->rungs->pdata[level], track_mark(track, level)) &&
           !(stopper->rule->is_overtaken && stopper->rule->is_overtaken(ladder, track, level));
}

/* Where a script prints many values a step, a step's first would meet the others' last. So there a
 * step is judged once it is over. Returns whether a rung is now to be judged. */
static bool take_turn(const Stopper *stopper, Track *track)
{
    bool waits_for_next_step = 2 * stopper->n_changes > stopper->n_steps;
    guint n_ripe = waits_for_next_step ? track->n_settled : track->marks->len;
    bool reconsiders = stopper->rule->reconsiders;
    if (n_ripe <= (reconsiders ? 0 : track->n_judged) || !track_mark(track, n_ripe - 1))
        return false;
    track->n_judged = n_ripe;
    return true;
}

static Ruling judge(const Stopper *stopper, const Track *track)
{
    const Ladder *ladder = &stopper->ladder;
    guint level = track->n_judged - 1;
    if (ladder_is_near_end(ladder, track->step) || leads(stopper, track, level) ||
        stopper->rule->spares(ladder, track, level))
        return RULING_GO_ON;
    return pauses(stopper) ? RULING_PAUSE : RULING_STOP;
}

/* Returns whether the trial has diverged. */
static bool take_point(Stopper *stopper, Track *track, double step, const double *values)
{
    const Spec *spec = stopper->spec;
    if (track->is_cut)
        set_paused(stopper, track, false);
    track->is_cut = track->is_over = false;
    if (track->n_steps == 0)
        stopper->latest[stopper->n_begun++ % REVISED_MAX] = track;

    double losses[OBJECTIVES_MAX] = {0};
    for (guint o = 0; o < spec->n_objectives; o++)
        losses[o] = loss_of(spec, o, values[o]);
    guint n_steps = track->n_steps;
    double loss = track->by[0].loss;
    ladder_record(&stopper->ladder, track, step, losses);
    stopper->n_steps += track->n_steps > n_steps;
    stopper->n_changes += track->n_steps == n_steps && track->by[0].loss != loss;
    return has_diverged(stopper, track, losses);
}

Ruling stopper_report(Stopper *stopper, guint trial, double step, const double *values)
{
    Track *track = ladder_track(&stopper->ladder, trial);
    if (take_point(stopper, track, step, values))
        return RULING_DIVERGED;
    return take_turn(stopper, track) ? judge(stopper, track) : RULING_GO_ON;
}

void stopper_recall(Stopper *stopper, guint trial, double step, const double *values)
{
    Track *track = ladder_track(&stopper->ladder, trial);
    if (!take_point(stopper, track, step, values))
        take_turn(stopper, track);
}

void stopper_forget(Stopper *stopper, guint trial)
{
    ladder_forget(&stopper->ladder, ladder_track(&stopper->ladder, trial));
}

static void owe_lesson(Stopper *stopper, Track *track)
{
    if (!track->is_owed)
        g_queue_push_tail(&stopper->owed, track);
    track->is_owed = true;
}

void stopper_finish(Stopper *stopper, guint trial, Finish finish)
{
    Track *track = ladder_track(&stopper->ladder, trial);
    set_paused(stopper, track, finish == FINISH_PAUSED);
    track->is_cut = finish == FINISH_PRUNED || finish == FINISH_PAUSED;
    track->is_over = !track->is_cut;
    stopper->n_finishes++;
    if (track->is_cut) {
        stopper->ladder.n_cuts++;
        track->by[0].taught = NAN;
        owe_lesson(stopper, track);
    }
    if (finish == FINISH_DONE)
        ladder_add_finisher(&stopper->ladder, track);
}

guint stopper_promote(Stopper *stopper)
{
    Ladder *ladder = &stopper->ladder;
    for (guint level = ladder->rungs->len; pauses(stopper) && level > 0; level--) {
        guint trial = rung_find_paused(ladder->rungs->pdata[level - 1],
                                       stopper->rule->places(ladder, level - 1));
        if (trial == 0)
            continue;
        Track *track = ladder_track(ladder, trial);
        set_paused(stopper, track, false);
        track->n_judged = track->marks->len;
        return trial;
    }
    return 0;
}

static void revise_lessons(Stopper *stopper)
{
    guint n_revised = stopper->n_finishes_revised;
    if (stopper->n_finishes - n_revised <= n_revised / REVISION_PARTS)
        return;
    stopper->n_finishes_revised = stopper->n_finishes;
    for (guint i = 0; i < MIN(stopper->n_begun, REVISED_MAX); i++)
        owe_lesson(stopper, stopper->latest[i]);
}

/* False if it says nothing new. */
static bool make_lesson(const Stopper *stopper, Track *track, double *scores)
{
    const Spec *spec = stopper->spec;
    bool is_news = false;
    for (guint o = 0; o < spec->n_objectives; o++) {
        double loss = forecast_loss(&stopper->ladder, track, o);
        is_news |= loss != track->by[o].taught;
        track->by[o].taught = loss;
        scores[o] = loss_of(spec, o, loss);
    }
    return is_news;
}

/* Running trials teach too. They are the best ones, and beside many workers a searcher would else
 * hear only of the bad. */
guint stopper_next_lesson(Stopper *stopper, double *scores)
{
    revise_lessons(stopper);
    for (Track *track; (track = g_queue_pop_head(&stopper->owed));) {
        track->is_owed = false;
        bool can_teach = track->is_cut || track->marks->len > 0;
        if (can_teach && !track->is_over && ladder_has_losses(&stopper->ladder, track) &&
            make_lesson(stopper, track, scores))
            return track->trial;
    }
    return 0;
}
