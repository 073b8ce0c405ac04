/* Sends an experiment's tuner to another machine, so that this one may go away. The folder here is
 * then a copy, and store/away.h says how that tuner stands. All of this blocks. */
#pragma once

#include "fleet/supply.h"
#include "store/reader.h"

/* Whether the spec names a cluster whose head is another machine. */
bool outpost_is_needed(const Spec *spec);
/* That of the spec's cluster, here or elsewhere. It lasts until the process ends. */
const Supply *outpost_supply(const Spec *spec, GError **error);

/* Finds the mistakes that can be found here, and makes nothing. Returns a line for people on where
 * the tuner would run, which the caller frees. */
char *outpost_check(const Spec *spec, GError **error);
/* For a folder from home_make, which is gone again if no tuner can have started. */
bool outpost_begin(const char *folder, const Spec *spec, const GPtrArray *lessons, GError **error);
/* Another tuner there, under `spec`. The code is taken from the current folder. */
/* The TrialRecords in `reruns` are made to wait again first. */
bool outpost_resume(const Experiment *experiment, const Spec *spec, const GPtrArray *reruns,
                    GError **error);
/* Fetches all that a tuner here needs in order to go on after one elsewhere. */
bool outpost_recall(const Experiment *experiment, GError **error);

/* These two do nothing for an experiment that runs here. When the other side cannot be reached
 * they warn, and leave the last copy. */

/* Fetches the store. Calls for one folder are spaced out, so that a loop need not pause. False
 * after such a warning. */
bool outpost_refresh(const char *folder);
/* Trial 0 is the tuner. */
void outpost_fetch_log(const char *folder, guint trial);

/* As control_call, wherever the tuner is. */
json_t *outpost_ask(const char *folder, const Driver *driver, json_t *request, GError **error);
/* As remote_clean, from wherever the experiment's engine can be reached. */
bool outpost_clean(const Experiment *experiment, guint *n_jobs, GError **error);
/* Ends what a tuner elsewhere could not, when it had too little time or never began. */
bool outpost_sweep(const char *folder, GError **error);

/* The first argument of the besom that runs as a SageMaker job, and its main function. */
#define OUTPOST_SAGEMAKER_ROLE "--sagemaker-job"
int outpost_sagemaker_main(void);
/* The same for the besom that ssh starts on a cluster's head. */
#define OUTPOST_HEAD_ROLE "--head"
int outpost_head_main(void);
/* And for that cluster's scaler, whose second argument is the head's folder. */
#define OUTPOST_SCALER_ROLE "--scaler"
