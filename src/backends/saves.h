/* Judges when a script is between two saves, from listings of its checkpoint folder and the times
 * of its reports. No I/O and no clock: times are any steady seconds.
 *
 * A script that saves and then reports has a whole checkpoint while its folder is as it was at the
 * last report. Of any other, only a long enough quiet tells. */
#pragma once

#include "backends/listing.h"
#include "trial/attempt.h"

typedef struct {
    Listing listing; /* the latest */
    double looked_s, changed_s;
    bool has_changed; /* in this attempt */

    guint reports;
    double reported_s, reported_before_s; /* the attempt's start stands in for missing ones */
    double period_s;
    guint64 reported_signature;
    bool was_report_seen_late;
    bool saves_first;
    double save_s;   /* from a report to the end of the save after it; NAN until one was seen */
    double unsafe_s; /* how long after a report a save is taken to go on, however quiet */

    bool is_halting;
    guint reports_at_halt;
    double fresh_after_s; /* a later change makes the checkpoint as new as the halt wants it */
} Saves;

void saves_begin(Saves *saves, Listing listing, double now_s);
/* A listing that was made before it was found that no new report had been printed. */
void saves_on_look(Saves *saves, Listing listing, double now_s);
/* A listing that was made just after a report was read. */
void saves_on_report(Saves *saves, Listing listing, double now_s);
/* From here on, each report that passes lowers what is asked. Only the first call counts. */
void saves_on_halt(Saves *saves);

/* Whether, as of the latest listing, a halt of this kind need wait no longer. */
bool saves_allow(const Saves *saves, HaltKind kind);
/* When the next listing is wanted. */
double saves_look_due_s(const Saves *saves);
