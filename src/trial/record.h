/* What is known of a trial: the core decides it, the store keeps it, people read it. */
#pragma once

#include "spec/spec.h"

typedef enum {
    TRIAL_WAITING,
    TRIAL_STARTING,
    TRIAL_RUNNING,
    TRIAL_STOPPING,
    TRIAL_PAUSED,
    TRIAL_DONE,
    TRIAL_PRUNED,
    TRIAL_FAILED,
    TRIAL_CANCELLED,
    TRIAL_STATE_COUNT,
} TrialState;

typedef struct {
    guint id;
    TrialState state;
    double *point;
    bool is_queued;                /* the user gave the point; set in its first trial only */
    double scores[OBJECTIVES_MAX]; /* NAN where there is none */
    double best;   /* of the first objective, which a thinned curve may lack; NAN for none */
    char *metrics; /* a JSON object; NULL when none were seen */
    guint64 reports;
    guint64 earlier_reports; /* of those, how many there were when the latest attempt began */
    guint attempts;
    guint failures;                      /* the attempts that count against `retries` */
    double started, ended;               /* Unix times of the latest attempt; NAN until then */
    gint64 peak_memory, peak_gpu_memory; /* bytes, of the latest attempt; 0 when not seen */
    char *error;                         /* why the latest attempt gave no result; or NULL */
    char *gpus;             /* of the latest attempt: a JSON array of their ids; NULL for none */
    char *host;             /* the node that an engine gave the latest attempt; or NULL */
    char *earlier_attempts; /* a JSON object a line, oldest first; NULL for none */

    /* Of a member of a population. */
    guint64 pause_at; /* the count of reports that ends its generation; 0 for no end */
    guint source;     /* the trial whose checkpoint it is still to be given; or 0 */
    guint n_stages;
    double *stages; /* what its checkpoint went through before `point`; see trial_record_stage */
} TrialRecord;

/* A stretch of training with one set of values. */
typedef struct {
    double until_step;
    double trial; /* that ran it */
    double point[];
} Stage;

/* How the error of a trial that gave no objective begins. */
#define TRIAL_ERROR_UNSCORED "printed no "
/* The error of one that is cancelled until the run goes on. */
#define TRIAL_ERROR_OUTLASTED "the run ended first"
/* The errors of trials that are cancelled for good. */
#define TRIAL_ERROR_DROPPED "stopped by the user"
#define TRIAL_ERROR_UNSERVABLE "can never run: " /* and the reason */
#define TRIAL_ERROR_POINTLESS "another repeat of its point has no score"

/* Of a paused trial, which can give no copy and may start anew if it goes on. */
#define TRIAL_ERROR_UNSAVED "left no whole checkpoint in BESOM_CHECKPOINT_DIR"

/* A waiting trial that has never run. */
TrialRecord *trial_record_new(guint id, const Space *space, const double *point);
TrialRecord *trial_record_copy(const TrialRecord *record, const Space *space);
void trial_record_free(TrialRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrialRecord, trial_record_free)

/* How many doubles a Stage takes. */
guint stage_width(const Space *space);
Stage *trial_record_stage(const TrialRecord *record, const Space *space, guint index);

typedef struct {
    double until_step, trial;
    const double *point;
} Leg;

/* Its stages, and then at `n_stages` its own point, whose `until_step` is NAN. */
Leg trial_record_leg(const TrialRecord *record, const Space *space, guint index);

void trial_record_clear_scores(TrialRecord *record);
enum { EARLIER_ATTEMPTS_MAX = 100 };
/* Makes way for a new attempt: the latest, if one began, joins the earlier ones. */
void trial_record_file_attempt(TrialRecord *record);
/* Whether it is cancelled for good, and not just because its run ended. */
bool trial_record_is_dropped(const TrialRecord *record);
/* Whether its latest attempt began, and was never seen to end. */
bool trial_record_was_running(const TrialRecord *record);
/* Whether it has failed or is dropped, which only `besom rerun` undoes. */
bool trial_record_has_lapsed(const TrialRecord *record);
/* Whether it is spent or dropped, and so will not run again by itself. */
bool trial_record_is_final(const TrialRecord *record);

/* Orders a GTree whose keys are GUINT_TO_POINTER of an id. */
int trial_ids_compare(const void *a, const void *b, void *data);

const char *trial_state_name(TrialState state);
/* TRIAL_STATE_COUNT when it names none. */
TrialState trial_state_named(const char *name);
/* Adds the states of "done,failed" to `mask`, as 1 << state. */
bool trial_states_read(const char *list, const char *place, guint *mask, GError **error);
/* Whether it holds capacity. */
bool trial_state_is_active(TrialState state);
bool trial_state_is_over(TrialState state);
/* Whether it is over, and counts against the budget. */
bool trial_state_is_spent(TrialState state);

/* Whether `score` beats `other`, which may be NAN for none. */
bool score_beats(const Objective *objective, double score, double other);
/* Whether the budget has a target that `score`, which may be NAN for none, is as good as. */
bool score_reaches_target(const Spec *spec, double score);
