/* Which trials run again when the user asks for it. A point has a score only if all its repeats
 * have, so those of a point's trials that have lapsed come back together. */
#pragma once

#include "trial/record.h"

/* `lapsed` has the records that have lapsed, in order of id. Returns those of them that are to run
 * again for the sake of trial `named` or, if that is 0, of all that failed. */
GPtrArray *rerun_choose(const Spec *spec, const GPtrArray *lapsed, guint named);
/* Whether what was chosen may run again. `room` is how many more trials the budget allows. */
bool rerun_check(const Spec *spec, const GPtrArray *chosen, guint named, guint room,
                 GError **error);

/* Whether `keep_checkpoints` has taken what the trial saved in the experiment's `folder`. */
bool rerun_lacks_checkpoint(const Spec *spec, const char *folder, guint trial);
/* Makes a record that has lapsed wait, with all its retries. */
void rerun_reopen(TrialRecord *record, bool lacks_checkpoint);
