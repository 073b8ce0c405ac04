/* Which checkpoints `keep_checkpoints` lets go: those of trials that are over for good, and are
 * neither among the best nor on the Pareto front. The order of the trials makes no difference. */
#pragma once

#include "trial/record.h"

typedef struct Retention Retention;

Retention *retention_new(const Spec *spec);
void retention_free(Retention *retention);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Retention, retention_free)

/* Takes any record, but one that is over only once. Appends trials' ids to `unneeded`. */
void retention_add(Retention *retention, const TrialRecord *record, GArray *unneeded);
/* The trial is to run again. `record` is how it lapsed, which retention_add may have yet to get. */
void retention_reopen(Retention *retention, const TrialRecord *record);
