/* The core's insides, shared by its files and by nothing else. */
#pragma once

#include "core/core.h"

typedef enum {
    STOP_NONE,
    STOP_TIMEOUT, /* the attempt fails */
    STOP_RUN_END, /* the attempt is abandoned, at no cost */
} StopCause;

typedef struct {
    TrialRecord *record;
    GList link; /* in `waiting`, `active` or `retired` */
    guint losses;
    bool is_changed, is_news; /* since its last ACTION_RECORD */

    /* The current attempt. */
    double started_s;
    StopCause stop;
    char *fault; /* why what it has printed so far is no result; or NULL */
    bool is_ambiguous;
} Trial;

/* Something outside the trials that keeps new ones from starting. */
typedef struct {
    char *reason; /* NULL when there is none */
    double since_s;
} Obstacle;

struct Core {
    const Spec *spec;
    guint parallel;
    Moment now;
    double began_s, earlier_elapsed_s;

    GHashTable *trials; /* id to Trial, for those that wait or are active */
    GQueue waiting;     /* by id */
    GQueue active;
    GQueue retired; /* over, but a queued action may still point to them */
    GArray *actions;
    guint actions_taken;
    GQueue changed; /* recorded after all other actions, once however often they changed */

    guint last_id;
    bool is_suggesting, is_exhausted;
    guint spent;
    double best;

    bool has_seen_objective;
    guint blind_failures, last_failed;

    bool has_unstored;
    Obstacle store, backend;
    double backend_retry_s;
    double longest_attempt_s;

    Ending ending;
    char *trouble;
    bool is_hurried; /* interrupted while it was already ending */
};

/* trials.c: the life of one trial. */
void trial_admit(Core *core, TrialRecord *record);
void trial_start(Core *core, Trial *trial);
void trial_stop(Core *core, Trial *trial, StopCause cause, double grace_s);
void trial_cancel(Core *core, Trial *trial);
void trial_on_started(Core *core, Trial *trial);
void trial_on_reported(Core *core, Trial *trial, const Report *report);
void trial_on_ended(Core *core, Trial *trial, const Outcome *outcome);
void trial_free(Trial *trial);

/* run.c: the life of the whole. */
void run_count(Core *core, const TrialRecord *record);
void run_end(Core *core, Ending ending);
void run_advance(Core *core);
void obstacle_set(Core *core, Obstacle *obstacle, const char *reason);
