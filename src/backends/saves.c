#include "backends/saves.h"

#include <math.h>

/* A report and the write next to it are seen within this time of each other, in either order. */
static const double BLUR_S = 0.01;
static const double QUIET_S_MAX = 30;
/* Enough quiet for a script whose saves have been seen to take less than half of it. */
static const double QUIET_AFTER_QUICK_SAVE_S = 1;
static const double SAVE_MARGIN = 1.1;
static const double LOOK_S_MIN = 0.005, LOOK_S_MAX = 0.25, EAGER_LOOK_S_MAX = 0.05;

enum {
    LOOKS_A_PERIOD = 32,
    REPORTS_WITHOUT_SAVE_MAX = 3,   /* it may save only when it is told to end */
    REPORTS_BETWEEN_SAVES_MAX = 10, /* for one that has saved by itself, which may be all it does */
    REPORTS_WAITED_MAX = 10,        /* its folder is never at rest, so no moment is better */
};

void saves_begin(Saves *saves, Listing listing, double now_s)
{
    *saves = (Saves){.listing = listing,
                     .looked_s = now_s,
                     .changed_s = now_s,
                     .reported_s = now_s,
                     .reported_before_s = now_s,
                     .save_s = NAN};
}

void saves_on_look(Saves *saves, Listing listing, double now_s)
{
    if (listing.signature != saves->listing.signature) {
        saves->changed_s = now_s;
        saves->has_changed = true;
    }
    saves->listing = listing;
    saves->looked_s = now_s;
}

/* From the period that a report has just ended, before the listing that came with that report. */
static void learn(Saves *saves, double period_s)
{
    if (saves->reports == 0) {
        saves->saves_first = saves->has_changed;
    } else if (saves->changed_s >= saves->reported_s) {
        saves->save_s = saves->changed_s - saves->reported_s;
        double unsafe_s = saves->save_s * SAVE_MARGIN;
        saves->unsafe_s = unsafe_s + BLUR_S < period_s ? unsafe_s : 0;
    }
    /* Reports may come in bursts, and a short gap within one says nothing of the script's pace. Nor
     * does the time to the first, which includes its start. */
    bool is_pace_known = saves->reports > 1 || period_s < BLUR_S;
    saves->period_s = fmax(period_s, is_pace_known ? saves->period_s / 2 : 0);
}

void saves_on_report(Saves *saves, Listing listing, double now_s)
{
    /* On a busy machine the listing may come so late that it shows part of the next save. */
    saves->was_report_seen_late = now_s > saves_look_due_s(saves) + 2 * BLUR_S;
    learn(saves, now_s - saves->reported_s);
    saves_on_look(saves, listing, now_s);
    saves->reports++;
    saves->reported_before_s = saves->reported_s;
    saves->reported_s = now_s;
    saves->reported_signature = listing.signature;
}

void saves_on_halt(Saves *saves)
{
    if (saves->is_halting)
        return;
    saves->is_halting = true;
    saves->reports_at_halt = saves->reports;
    saves->fresh_after_s =
        saves->saves_first ? saves->reported_before_s : saves->reported_s - BLUR_S;
}

static guint reports_waited(const Saves *saves)
{
    return saves->is_halting ? saves->reports - saves->reports_at_halt : 0;
}

static bool is_whole(const Saves *saves)
{
    guint waited = reports_waited(saves);
    if (!saves->has_changed || waited >= REPORTS_WAITED_MAX)
        return true;
    double quiet_s = saves->looked_s - saves->changed_s;
    double since_report_s = saves->looked_s - saves->reported_s;
    if (saves->reports == 0)
        return quiet_s >= fmin(since_report_s / 2, QUIET_S_MAX) && quiet_s >= BLUR_S;
    if (saves->saves_first) {
        bool is_as_reported =
            saves->listing.signature == saves->reported_signature && !saves->was_report_seen_late;
        return quiet_s >= (is_as_reported ? fmin(BLUR_S, saves->period_s / 4)
                                          : fmin(saves->period_s, QUIET_S_MAX));
    }
    double enough_s = fmin(saves->period_s / 2, QUIET_S_MAX);
    if (!isnan(saves->save_s))
        enough_s = fmin(enough_s, fmax(2 * saves->save_s, QUIET_AFTER_QUICK_SAVE_S));
    bool has_save_begun = saves->changed_s >= saves->reported_s;
    return quiet_s >= ldexp(enough_s, -(int)waited) &&
           (!has_save_begun || since_report_s >= saves->unsafe_s);
}

static bool is_fresh(const Saves *saves)
{
    return (saves->has_changed && saves->changed_s > saves->fresh_after_s) ||
           reports_waited(saves) >=
               (saves->has_changed ? REPORTS_BETWEEN_SAVES_MAX : REPORTS_WITHOUT_SAVE_MAX);
}

bool saves_allow(const Saves *saves, HaltKind kind)
{
    return kind == HALT_NOW || (is_whole(saves) && (kind == HALT_BETWEEN_SAVES || is_fresh(saves)));
}

double saves_look_due_s(const Saves *saves)
{
    double since_report_s = saves->looked_s - saves->reported_s;
    if (saves->is_halting && since_report_s < BLUR_S)
        return saves->looked_s + LOOK_S_MIN;
    bool is_eager = saves->is_halting || saves->reports == 0;
    double interval_s = fmax(saves->period_s, since_report_s) / LOOKS_A_PERIOD;
    return saves->looked_s +
           fmin(fmax(interval_s, LOOK_S_MIN), is_eager ? EAGER_LOOK_S_MAX : LOOK_S_MAX);
}
