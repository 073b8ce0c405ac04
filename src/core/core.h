/* Every decision of a run: events in, actions out. No I/O, no clock and no threads, so the event
 * loop and the simulator drive the very same code. */
#pragma once

#include "trial/attempt.h"
#include "trial/record.h"

typedef struct Core Core;

typedef struct {
    double steady_s; /* for deadlines */
    double unix_s;   /* only written down */
} Moment;

typedef enum {
    EVENT_TICK,         /* the run begins, or core_deadline_s has come */
    EVENT_SUGGESTED,    /* `point` for `trial`; NULL when the space is used up */
    EVENT_STARTED,      /* `trial` */
    EVENT_REPORTED,     /* `trial`, `report` */
    EVENT_ENDED,        /* `trial`, `outcome` */
    EVENT_INTERRUPT,    /* a second one skips the grace time */
    EVENT_COMMITTED,    /* a commit went through; `is_settled` if that leaves no record unstored */
    EVENT_STORE_FAILED, /* because of `text`; the store keeps trying */
} EventKind;

typedef struct {
    EventKind kind;
    guint trial;
    const double *point;
    const Report *report;
    const Outcome *outcome;
    const char *text;
    bool is_settled;
} Event;

typedef enum {
    ACTION_SUGGEST, /* a point for `trial`; answer with EVENT_SUGGESTED */
    ACTION_OBSERVE, /* tell the searcher how `record` ended */
    ACTION_START,   /* an attempt at `record`; answer, at last, with EVENT_ENDED */
    ACTION_STOP,    /* that attempt, within `grace_s`; it may have ended already */
    ACTION_RECORD,  /* store `record`; `is_news` unless only its metrics changed */
} ActionKind;

typedef struct {
    ActionKind kind;
    guint trial;
    const TrialRecord *record; /* lasts until core_next_action returns false */
    double grace_s;
    bool is_news;
} Action;

typedef enum {
    ENDING_NONE,
    ENDING_TRIALS,
    ENDING_TIME,
    ENDING_TARGET,
    ENDING_SPACE,
    ENDING_INTERRUPTED,
    ENDING_FAILURES,  /* the first trials all failed before giving the objective */
    ENDING_FAIL_FAST, /* one failed, and `fail_fast` is set */
    ENDING_AMBIGUOUS, /* an objective's name fits several metrics */
    ENDING_OBSTRUCTED /* the machine would start or store nothing */
} Ending;

typedef struct {
    Ending ending;       /* set as soon as the run begins to wind down */
    const char *trouble; /* ENDING_OBSTRUCTED: what stood in the way */
    guint last_failed;   /* the trial that last failed since this core was made; or 0 */
    guint spent, active, waiting;
    double best; /* NAN until a trial is done */
    double elapsed_s;
} CoreStatus;

enum { BLIND_FAILURES_MAX = 3 };

/* `spec` must outlive the core. `elapsed_s` is the time that earlier tuners spent. */
Core *core_new(const Spec *spec, guint parallel, double elapsed_s);
void core_free(Core *core);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Core, core_free)

/* Before the first event, in order of id. A trial that an earlier tuner left unfinished waits. */
void core_restore(Core *core, const TrialRecord *record);

/* May be called while an action is being carried out; what follows from it joins the queue. */
void core_handle(Core *core, Moment now, const Event *event);
bool core_next_action(Core *core, Action *action);

/* The steady time at which the core wants an EVENT_TICK; INFINITY for never. */
double core_deadline_s(const Core *core);
/* Whether the run has ended, nothing of it is left running, and all is stored that can be. */
bool core_is_over(const Core *core);
CoreStatus core_status(const Core *core, double steady_s);
/* Why no trial is being started although the run wants more; else NULL. The caller frees it. */
char *core_why_waiting(const Core *core);

/* Whether the run came to the end that was asked for, rather than being cut short. */
bool ending_is_planned(Ending ending);
