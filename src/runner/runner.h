/* The event loop: carries out the core's actions, and brings it the events that follow. */
#pragma once

#include "core/core.h"
#include "runner/capacity.h"
#include "store/claim.h"

typedef struct Runner Runner;

/* Whoever shows the run to a person. None of these may block. */
typedef struct {
    /* A trial as it now stands in the store. `is_earlier` for those of earlier tuners. */
    void (*stored)(void *data, const TrialRecord *record, bool is_earlier);
    /* A trial printed something. */
    void (*heard)(void *data, guint trial);
    void (*notice)(void *data, const char *text);
    /* After each commit, and every second. `waits` has the first few Waits. */
    void (*refresh)(void *data, const CoreStatus *status, const GArray *waits);
    /* The terminal is gone, and the run goes on. */
    void (*hung_up)(void *data);
    void *data;
} RunWatcher;

typedef struct {
    Spec *spec; /* `besom set` changes it */
    const char *folder;
    Claim *claim;
    Capacity *capacity;
    const GPtrArray *lessons; /* Lesson */
    bool is_resumed;
    const GPtrArray *reruns; /* on a resume: the TrialRecords, by id, that are to wait again */
    double elapsed_s;        /* under earlier tuners */
    RunWatcher watcher;
} RunSetup;

typedef struct {
    Ending ending;
    int signal;        /* that interrupted it, or 0 */
    guint last_failed; /* or 0 */
    bool has_launched, is_mistaken;
    double skipped; /* points that could not fit */
    char *trouble;  /* what kept it from starting or storing; or NULL. The caller frees it. */
} RunResult;

/* Opens the store, and takes over the trials in it. Trials run in the current folder. All that
 * `setup` points to must outlive the runner. */
Runner *runner_new(const RunSetup *setup, GError **error);
void runner_free(Runner *runner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runner, runner_free)

/* Runs the experiment to its end, once. Then no process of it is left and the store is shut. */
RunResult runner_run(Runner *runner);
