/* Spaces out the calls of one operation, by what the service has let through. No I/O and no clock.
 * It starts as all zeros, which is no delay. */
#pragma once

typedef struct {
    double gap_s;
    double last_s;   /* the gap counts from here */
    double slowed_s; /* calls that were sent before this tell nothing new */
    int streak;      /* of calls let through since then */
} Pace;

double pace_due_s(const Pace *pace);
void pace_note_sent(Pace *pace, double now_s);
void pace_note_passed(Pace *pace, double sent_s);
void pace_note_throttled(Pace *pace, double sent_s, double now_s);
