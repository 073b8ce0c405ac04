/* One consistent view of an experiment, during its run or after it, from any host. */
#pragma once

#include "store/claim.h"
#include "store/run_state.h"
#include "trial/record.h"

typedef struct {
    char *folder;
    const char *name;
    Spec *spec;
    char *spec_yaml, *gpu_changes;
    char *directory; /* where its trials run */
    RunState state;
    char *note; /* why it ended, or why it starts nothing; or NULL */
    double created, elapsed_s;
    Driver driver;

    struct sqlite3 *db;
} Experiment;

Experiment *experiment_open(const char *folder, GError **error);
void experiment_free(Experiment *experiment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Experiment, experiment_free)

typedef struct {
    guint counts[TRIAL_STATE_COUNT];
    guint spent;
    guint best; /* a trial's id, or 0; the earliest among equals */
    double best_value;
} Tally;

bool experiment_tally(const Experiment *experiment, Tally *tally, GError **error);

typedef struct {
    guint id;         /* 0 for all */
    guint state_mask; /* of 1 << TrialState; 0 for all */
    bool best_first;  /* else by id */
    guint limit;      /* 0 for none */
} TrialQuery;

/* `record` and `params_json` last only for the call. */
typedef void TrialVisitor(const TrialRecord *record, const char *params_json, void *data);
/* Here and in a tally, a trial that was active when its tuner died shows as waiting. */
bool experiment_each_trial(const Experiment *experiment, TrialQuery query, TrialVisitor *visit,
                           void *data, GError **error);
/* Fails when there is no such trial. */
TrialRecord *experiment_trial(const Experiment *experiment, guint id, GError **error);

typedef void CurveVisitor(double step, double value, void *data);
bool experiment_each_point(const Experiment *experiment, guint trial, CurveVisitor *visit,
                           void *data, GError **error);
