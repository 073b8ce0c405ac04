/* One consistent view of an experiment, during its run or after it, from any host. */
#pragma once

#include "store/away.h"
#include "store/claim.h"
#include "store/run_state.h"
#include "trial/course.h"
#include "trial/standings.h"

typedef struct {
    char *folder;
    const char *name;
    Spec *spec;
    char *spec_yaml, *gpu_changes, *uid;
    char *directory; /* where its trials run */
    RunState state;
    char *note; /* why it ended, or why it starts nothing; or NULL */
    double created, elapsed_s;
    double cost;      /* in US dollars; NAN where it is not known */
    guint64 revision; /* each write of a trial raises it by one */
    Driver driver;
    Away *away; /* NULL unless its latest tuner was sent to another machine */

    struct sqlite3 *db;
    struct sqlite3_stmt *curve_rows; /* kept, since a listing may read a million curves */
} Experiment;

Experiment *experiment_open(const char *folder, GError **error);
void experiment_free(Experiment *experiment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Experiment, experiment_free)

/* This view as the content of a results.db. */
GBytes *experiment_snapshot(const Experiment *experiment, GError **error);

typedef struct {
    guint counts[TRIAL_STATE_COUNT];
    guint spent;
    /* By the first objective, and the earliest among equals; or not scored. Pruned trials count,
     * here and in the front, only while none is done. */
    PointResult best;
} Tally;

bool experiment_tally(const Experiment *experiment, Tally *tally, GError **error);
/* The PointResults that none beats, as results_keep_front leaves them; just one for one objective.
 */
GArray *experiment_front(const Experiment *experiment, const Tally *tally, GError **error);
/* The first trial of the result's point, but with the result's scores. */
TrialRecord *experiment_result_trial(const Experiment *experiment, const PointResult *result,
                                     GError **error);

typedef struct {
    GArray *scored; /* PointResult */
    GArray *points; /* double: the point of each, end to end */
} Results;

/* They are for a fit, which is long work, and while a view is held the tuner's log can only grow.
 * So this lets go of it: what is read afterwards may be newer. Clear `results` even on failure. */
bool experiment_results(const Experiment *experiment, Results *results, GError **error);
void results_clear(Results *results);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Results, results_clear)

/* The Lessons that it began with. */
GPtrArray *experiment_lessons(const Experiment *experiment, GError **error);

/* A trial that was active when its tuner died shows as waiting, here and in all of this file. */
TrialState experiment_shown_state(const Experiment *experiment, TrialState stored);

typedef struct {
    guint id;         /* 0 for all */
    guint state_mask; /* of 1 << TrialState; 0 for all */
    guint after_id;
    /* Unless `until_revision` is 0: only those last written within these, and in that order. */
    guint64 after_revision, until_revision;
    bool is_stored_active; /* only those that were active when last written */
    bool best_first;       /* else by id */
    guint limit;           /* 0 for none */
} TrialQuery;

/* The revision up to which `count` trials were last written after `since`; the latest, if fewer
 * were. */
bool experiment_revision_after(const Experiment *experiment, guint64 since, guint count,
                               guint64 *revision, GError **error);

/* The revision after which just `count` trials were last written; 0 if there are no more. */
bool experiment_revision_before(const Experiment *experiment, guint count, guint64 *revision,
                                GError **error);

/* `record` and `params_json` last only for the call. */
typedef void TrialVisitor(const TrialRecord *record, const char *params_json, void *data);
bool experiment_each_trial(const Experiment *experiment, TrialQuery query, TrialVisitor *visit,
                           void *data, GError **error);
/* Fails when there is no such trial. */
TrialRecord *experiment_trial(const Experiment *experiment, guint id, GError **error);

/* Doubles: a step and its value, by turns. */
GArray *experiment_curve(const Experiment *experiment, guint trial, guint objective,
                         GError **error);
/* `spec` is the experiment's or one like it, and must outlive the course. */
Course *experiment_course(const Experiment *experiment, const Spec *spec, const TrialRecord *record,
                          GError **error);
