#include "net/aws/pace.h"

#include <glib.h>

static const double GAP_S_FIRST = 0.1, GAP_S_MAX = 5, GAP_S_MIN = 0.01;
/* Each call of a streak takes a larger share off the gap. So the gap lingers near the service's
 * limit, yet is soon gone when the limit is. */
static const double EASING_STEP = 0.003, EASING_MAX = 0.2;

double pace_due_s(const Pace *pace)
{
    return pace->last_s + pace->gap_s;
}

void pace_note_sent(Pace *pace, double now_s)
{
    pace->last_s = now_s;
}

void pace_note_passed(Pace *pace, double sent_s)
{
    if (sent_s < pace->slowed_s || pace->gap_s == 0)
        return;
    pace->streak++;
    pace->gap_s *= 1 - MIN(pace->streak * EASING_STEP, EASING_MAX);
    if (pace->gap_s < GAP_S_MIN)
        pace->gap_s = 0;
}

void pace_note_throttled(Pace *pace, double sent_s, double now_s)
{
    if (sent_s < pace->slowed_s)
        return;
    double growth = pace->streak ? 1.4 : 2; /* after a call that passed, the limit is near */
    *pace = (Pace){
        .gap_s = pace->gap_s > 0 ? MIN(pace->gap_s * growth, GAP_S_MAX) : GAP_S_FIRST,
        .last_s = now_s,
        .slowed_s = now_s,
    };
}
