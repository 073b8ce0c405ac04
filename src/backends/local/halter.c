#include "backends/local/halter.h"

#include "base/clock.h"
#include "keeper/family.h"
#include "trial/layout.h"

#include <math.h>
#include <time.h>

enum {
    REST_PER_LISTING = 50, /* times what it took */
    /* A file that stays open through so many reports is a log, and no part of a save. */
    REPORTS_WHILE_OPEN_MAX = 3,
};

void halter_begin(Halter *halter, const char *trial_folder)
{
    *halter = (Halter){.keeper = halter->keeper,
                       .pipes = halter->pipes,
                       .root = halter->root,
                       .open_since_report = G_MAXUINT,
                       .halt = {HALT_AFTER_SAVE, INFINITY},
                       .wait_until_s = INFINITY};
    if (!trial_folder)
        return;
    halter->folder = trial_checkpoint_path(trial_folder);
    saves_begin(&halter->saves, listing_of_folder(halter->folder), clock_steady_s());
}

static bool note_new_report(Halter *halter)
{
    guint64 reports = output_count_reports(halter->pipes->output);
    if (reports == halter->reports)
        return false;
    halter->reports = reports;
    Listing listing = listing_of_folder(halter->folder);
    saves_on_report(&halter->saves, listing, clock_steady_s());
    return true;
}

/* The pipes come second, so a change that is seen with no report surely came before the next. */
static void look(Halter *halter)
{
    clock_t began = clock();
    Listing listing = listing_of_folder(halter->folder);
    double now_s = clock_steady_s();
    halter->rested_s = now_s + (double)(clock() - began) / CLOCKS_PER_SEC * REST_PER_LISTING;
    pipes_drain(halter->pipes);
    if (!note_new_report(halter))
        saves_on_look(&halter->saves, listing, now_s);
}

static bool is_writing(Halter *halter)
{
    if (!halter->root || !family_writes_in(halter->root, halter->folder)) {
        halter->open_since_report = G_MAXUINT;
        return false;
    }
    halter->open_since_report = MIN(halter->open_since_report, halter->saves.reports);
    return halter->saves.reports - halter->open_since_report < REPORTS_WHILE_OPEN_MAX;
}

static void stop(Halter *halter)
{
    halter->is_waiting = false;
    halter->has_stopped = true;
    keeper_stop(halter->keeper, halter->halt.grace_s);
}

/* Frozen, the command cannot begin a save between the verdict and the signal. If it is out of reach
 * it can, so then any later change spoils the checkpoint. */
static void stop_if_whole(Halter *halter, bool is_overdue)
{
    halter->was_frozen = halter->root;
    bool is_frozen = !halter->root || family_freeze(halter->root);
    look(halter);
    HaltKind kind = is_overdue ? HALT_BETWEEN_SAVES : halter->halt.kind;
    halter->was_whole = is_frozen && saves_allow(&halter->saves, kind) && !is_writing(halter);
    if (halter->was_whole || is_overdue)
        stop(halter);
    if (halter->root)
        family_thaw(halter->root);
}

void halter_ask(Halter *halter, Halt halt, double wait_s)
{
    halter->halt.kind = MIN(halter->halt.kind, halt.kind);
    halter->halt.grace_s = fmin(halter->halt.grace_s, halt.grace_s);
    if (!halter->folder || halter->has_stopped) {
        stop(halter);
        return;
    }
    if (halt.kind != HALT_AFTER_SAVE)
        halter->wait_until_s =
            fmin(halter->wait_until_s, clock_steady_s() + (halt.kind == HALT_NOW ? 0 : wait_s));
    halter->judged_s = 0;
    if (!halter->is_waiting) {
        look(halter);
        saves_on_halt(&halter->saves);
        halter->is_waiting = true;
    }
    halter_tend(halter);
}

static double look_due_s(const Halter *halter)
{
    return fmax(saves_look_due_s(&halter->saves), halter->rested_s);
}

void halter_tend(Halter *halter)
{
    if (!halter->folder || halter->has_stopped)
        return;
    if (!note_new_report(halter) && clock_steady_s() >= look_due_s(halter))
        look(halter);
    if (!halter->is_waiting)
        return;

    /* A command that died of someone else's SIGTERM is to count as stopped. */
    bool is_overdue = clock_steady_s() >= halter->wait_until_s || halter->keeper->in_doubt_until_s;
    bool is_new_look = halter->judged_s < halter->saves.looked_s;
    if (is_overdue ||
        (is_new_look && saves_allow(&halter->saves, halter->halt.kind) && !is_writing(halter)))
        stop_if_whole(halter, is_overdue);
    halter->judged_s = halter->saves.looked_s;
}

double halter_deadline_s(const Halter *halter)
{
    if (!halter->folder || halter->has_stopped)
        return INFINITY;
    return fmin(look_due_s(halter), halter->wait_until_s);
}

void halter_end(Halter *halter, Outcome *outcome)
{
    g_autofree char *folder = g_steal_pointer(&halter->folder);
    if (!folder)
        return;
    Listing listing = listing_of_folder(folder);
    bool is_whole = outcome->kind == OUTCOME_EXITED && outcome->code == 0;
    if (outcome->kind == OUTCOME_STOPPED) {
        bool has_saved_since = listing.signature != halter->saves.listing.signature;
        is_whole = has_saved_since ? halter->was_frozen && !halter->keeper->has_killed_group
                                   : halter->was_whole;
    }
    outcome->has_whole_checkpoint = is_whole && listing.has_files;
}
