/* One kind of place for a tuner. Private to outpost/.
 *
 * The experiment is this machine's copy, which is locked against other commands for `start`,
 * `look`, `fetch_log` and `recall`. */
#pragma once

#include "store/reader.h"

typedef struct {
    const char *name;
    /* As outpost_check. */
    char *(*check)(const Spec *spec, GError **error);
    /* Starts `besom resume` there, on the store as it is here. Writes `next` before the tuner can
     * exist, and takes that back if it surely does not. `earlier` is NULL before the first. */
    bool (*start)(const Experiment *experiment, const Away *earlier, Away *next, GError **error);
    /* Finds out whether the tuner is alive, and after that fetches its store and its cost. Changes
     * `away` to match; the caller writes it. */
    bool (*look)(const Experiment *experiment, Away *away, GError **error);
    /* Trial 0 is the tuner. */
    bool (*fetch_log)(const Experiment *experiment, const Away *away, guint trial, GError **error);
    /* A request of runner/requests.h. One to stop the run must work even on a tuner that has not
     * begun or does not answer. */
    json_t *(*ask)(const Experiment *experiment, const Away *away, json_t *request, GError **error);
    /* Fetches all the logs, and makes sure that no later tuner was started there. NULL where no
     * tuner here could go on. */
    bool (*recall)(const Experiment *experiment, const Away *away, GError **error);
    /* As remote_clean. NULL where that works from here. */
    bool (*clean)(const Experiment *experiment, guint *n_jobs, GError **error);
} Outpost;

extern const Outpost outpost_sagemaker, outpost_cluster;

/* Leaves results.db alone, saying by itself what `shown` (or NULL) said with the help of others.
 * Trials are to run in the current folder. */
bool outpost_settle_store(const char *folder, const Claim *claim, const Spec *spec,
                          const Experiment *shown, const GPtrArray *lessons, GError **error);
