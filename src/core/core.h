/* Every decision of a run: events in, actions out. No I/O, no clock and no threads, so the event
 * loop and the simulator drive the very same code. */
#pragma once

#include "core/sizing.h"
#include "trial/course.h"
#include "trial/standings.h"
#include "trial/statement.h"

typedef struct Core Core;

typedef struct {
    double steady_s; /* for deadlines */
    double unix_s;   /* only written down */
} Moment;

typedef enum {
    EVENT_TICK,         /* the run begins, or core_deadline_s has come */
    EVENT_SUGGESTED,    /* `point` for the last ACTION_SUGGEST; NULL when the space is used up */
    EVENT_PLACED,       /* an engine has `trial` on the node that `text` names */
    EVENT_STARTED,      /* `trial` */
    EVENT_REPORTED,     /* `trial`, `report` */
    EVENT_ENDED,        /* `trial`, `outcome` */
    EVENT_INTERRUPT,    /* a second one skips the grace time */
    EVENT_COMMITTED,    /* a commit went through; `is_settled` if that leaves no record unstored */
    EVENT_STORE_FAILED, /* because of `text`; the store keeps trying */
    EVENT_SURVEYED,     /* `sighting` */
    EVENT_OFFERED,      /* the spec, `offer` or `sizing` changed; trials on `evict` make way now */
    EVENT_STOP,         /* the user stops `trial`, if it is not over; or the run, when that is 0 */
    EVENT_RERUN,        /* `trial`, one of core_choose_reruns, waits again; `lacks_checkpoint` */
    EVENT_QUEUED,     /* the user's `point`, which core_check_point has passed, is the next trial */
    EVENT_COPIED,     /* `trial` has its source's checkpoint, unless `text` says why not */
    EVENT_DISK,       /* `disk` */
    EVENT_PENDING,    /* `text` says why `trial` has not started; for 0, why the engine is out of
                         reach, or is NULL */
    EVENT_UNSERVABLE, /* the engine can serve no trial, because of `text` */
    EVENT_BROKEN,     /* the back end cannot be used, because of `text` */
    EVENT_STATED,     /* `statement` */
} EventKind;

/* In bytes. */
typedef struct {
    gint64 free;
    gint64 checkpoint; /* the largest so far; negative until one was measured */
} Disk;

typedef struct {
    const Machine *machine;
    const Usage *usages;
    guint n_usages;
    bool has_memory; /* whether the machine's and the trials' memory were measured anew */
} Sighting;

typedef struct {
    EventKind kind;
    guint trial;
    const double *point;
    const Report *report;
    const Outcome *outcome;
    const char *text;
    bool is_settled, lacks_checkpoint;
    const Sighting *sighting;
    const Offer *offer;
    const Sizing *sizing;
    GpuSet evict;
    const Disk *disk;
    const Statement *statement;
} Event;

typedef enum {
    ACTION_SUGGEST, /* the point numbered `point`; answer with EVENT_SUGGESTED */
    ACTION_RECALL,  /* tell the searcher that `point` is that of `record`, from an earlier run or
                       from the user */
    ACTION_OBSERVE, /* tell the searcher `result` */
    ACTION_START,   /* an attempt at `record`, on `gpus`; answer, at last, with EVENT_ENDED */
    ACTION_STOP,    /* that attempt, by `halt`; it may have ended already */
    ACTION_RECORD,  /* store `record` and any `curves`; `is_news` unless only its metrics changed */
    ACTION_COPY,    /* the checkpoint of `source`, in place of that of `trial`; answer with
                       EVENT_COPIED */
} ActionKind;

typedef struct {
    ActionKind kind;
    guint trial;
    const TrialRecord *record; /* lasts until core_next_action returns false */
    const Report *curves;      /* lasts until the next call on the core */
    Halt halt;
    guint source;
    bool is_adoption; /* the attempt is an earlier tuner's */
    bool is_news;
    GpuSet gpus;
    guint threads;
    guint point;
    PointResult result;
} Action;

typedef enum {
    ENDING_NONE,
    ENDING_TRIALS,
    ENDING_TIME,
    ENDING_COST,
    ENDING_TARGET,
    ENDING_SPACE,
    ENDING_STOPPED,
    ENDING_INTERRUPTED,
    ENDING_FAILURES,    /* the first trials all failed before giving the objective */
    ENDING_FAIL_FAST,   /* one failed, and `fail_fast` is set */
    ENDING_AMBIGUOUS,   /* an objective's name fits several metrics */
    ENDING_NO_CAPACITY, /* none came within `wait_timeout`, or what is left can never do */
    ENDING_OBSTRUCTED   /* the machine would start or store nothing */
} Ending;

typedef struct {
    Ending ending;       /* set as soon as the run begins to wind down */
    const char *trouble; /* for the last two endings: what stood in the way */
    guint last_failed;   /* the trial that last failed since this core was made; or 0 */
    guint spent, active, waiting, paused;
    bool has_result; /* some trial is done or pruned, with all its repeats */
    double best;     /* of the first objective; NAN until a point has a score */
    double elapsed_s;
    double cost;           /* NAN unless the back end has said */
    double price_per_hour; /* likewise */
    bool is_ramping;       /* more would start if the trials' memory were measured */
} CoreStatus;

enum { BLIND_FAILURES_MAX = 3 };

/* The spec of `sizing` must outlive the core. `elapsed_s` is the time that earlier tuners spent. */
Core *core_new(const Sizing *sizing, double elapsed_s);
void core_free(Core *core);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Core, core_free)

/* Before the first event, in order of id. A trial that an earlier tuner left unfinished waits,
 * unless its job may be adopted. Takes over `course`, which may be NULL unless core_needs_course.
 * Take the actions that follow while `record` lasts. */
void core_restore(Core *core, const TrialRecord *record, Course *course);
bool core_needs_course(const Core *core, const TrialRecord *record);

/* May be called while an action is being carried out; what follows from it joins the queue. */
void core_handle(Core *core, Moment now, const Event *event);
bool core_next_action(Core *core, Action *action);

/* The steady time at which the core wants an EVENT_TICK; INFINITY for never. */
double core_deadline_s(const Core *core);
/* Whether the run has ended, nothing of it is left running, and all is stored that can be. */
bool core_is_over(const Core *core);
CoreStatus core_status(const Core *core, double steady_s);
/* Whether the trial waits, is active or is paused. */
bool core_has_trial(const Core *core, guint trial);
/* The TrialRecords that rerun_choose gives, if they may run again. Each lasts until its trial does.
 */
GPtrArray *core_choose_reruns(const Core *core, guint named, GError **error);
/* The id that the first trial of a settled point would get if it were queued now; 0 if it cannot
 * be.
 */
guint core_check_point(const Core *core, const double *point, GError **error);
/* The active trials on a GPU, as an array of guint. */
GArray *core_trials_on(const Core *core, guint gpu);

typedef struct {
    guint trial; /* 0 for the next, which has yet to be asked for */
    char *reason;
    const char *remedy; /* what would let it start */
    bool is_routine;    /* only the run's own trials are in its way */
    bool is_paused;
} Wait;

/* A Wait for each waiting trial, then for the next if the run wants more, then for each paused one;
 * `most` at the most. */
GArray *core_waits(const Core *core, guint most);
/* The first that is not routine, or NULL. */
const Wait *waits_first_unusual(const GArray *waits);

/* Whether the run came to the end that was asked for, rather than being cut short. */
bool ending_is_planned(Ending ending);
