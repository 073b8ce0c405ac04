/* What a back end says about one attempt at a trial. Plain data that borrows its strings. */
#pragma once

#include "spec/spec.h"

/* One objective, so far. */
typedef struct {
    guint64 reports;
    double last, best;
    bool is_counted;    /* its steps are the script's own, and not just the reports' numbers */
    const char *rivals; /* the names that fit equally well, when there are several; else NULL */

    /* Since the previous report: the curve's first `kept` points stand, and these follow them. */
    guint kept;
    guint n_points;
    const double *points; /* step, value, step, value, ... */
} Reading;

typedef struct {
    Reading readings[OBJECTIVES_MAX];
    const char *metrics; /* a JSON object of every metric's last value */
    bool has_news;       /* some reading differs from the attempt's previous report, if any */
} Report;

typedef enum {
    HALT_NOW,
    HALT_BETWEEN_SAVES, /* first lets a checkpoint that is being written be finished */
    HALT_AFTER_SAVE,    /* first waits for a whole checkpoint that is as new as the last report */
} HaltKind;

/* How an attempt is to be ended: it is asked to, and forced after `grace_s`. */
typedef struct {
    HaltKind kind;
    double grace_s;
} Halt;

typedef enum {
    OUTCOME_EXITED,    /* by itself, with status `code` */
    OUTCOME_SIGNALLED, /* by signal `code`, which besom did not send */
    OUTCOME_STOPPED,   /* because besom asked */
    OUTCOME_UNFIT,     /* its command cannot be started; see `detail` */
    OUTCOME_REFUSED,   /* it never ran, and may later: no disk space, no processes; see `detail` */
    OUTCOME_PUT_BACK,  /* it never ran, because a GPU turned out not to be free or it was stopped */
    OUTCOME_LOST,      /* it was cut off through no fault of its own; see `detail` */
    OUTCOME_PREEMPTED, /* the same, by an engine, which may do so any number of times */
    OUTCOME_KILLED,    /* by an engine, for passing a limit such as its memory; see `detail` */
    OUTCOME_IMPOSSIBLE, /* the engine can never serve its needs; see `detail` */
} OutcomeKind;

/* Given only once nothing of the attempt is left, so its capacity is free. */
typedef struct {
    OutcomeKind kind;
    int code;
    const char *detail;
    bool has_own_words;        /* it exited, and `detail` is what it gave as the reason */
    bool is_out_of_gpu_memory; /* by its last words */
    bool has_whole_checkpoint; /* a Halt that cares left one, which is not empty */
    bool has_worker;           /* all that is left is its reused worker, which waits for a trial */
    gint64 peak_memory;        /* bytes, where the back end knows; else 0 */
} Outcome;
