/* What is sent to Ray for one job.
 *
 * The command is not in the entry point, but in a small package of the job's own, its ticket, with
 * the program that runs it (node/). A node fetches that only when the job's turn has come. So
 * overwriting it with a blank one cancels a pending job for good, which Ray's own stop does not.
 *
 * The values of `env` are in the ticket too, since Ray lists and logs all of a submission. */
#pragma once

#include "backends/remote/engine.h"
#include "net/ray.h"

#define PACKAGES_PATH "/api/packages/gcs/"

/* Without one of the user's. */
enum { TICKET_TIME_LIMIT_S = 86400 };
double ticket_time_limit_s(const Spec *spec);

/* A zip, to be uploaded as NAME.zip. `stand_aside_s`: how long the job keeps an occupied GPU from
 * being given to the next. `return_path`: where the head's scaler takes the trial's folder; or
 * NULL. */
GBytes *ticket_pack(const Job *job, const Spec *spec, bool has_code, double stand_aside_s,
                    const char *return_path, GError **error);
GBytes *ticket_pack_blank(GError **error);

/* The body of the submission. `resources` are by Ray's names. The last two may be NULL. */
GBytes *ticket_submission(const Job *job, const Spec *spec, const json_t *resources,
                          const char *code_name, const char *node_selector);
/* That of a job that shows these trials to the autoscaler; see node/besom_demand.py. */
GBytes *ticket_demand(const char *name, const json_t *trials, double seconds);
