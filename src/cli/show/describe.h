/* The phrases that several commands share. Every string returned is safe to print, and the caller
 * frees it. */
#pragma once

#include "cli/show/table.h"
#include "runner/capacity.h"
#include "store/reader.h"

/* "lr=0.0031 act=relu", without the constants, and with floats cut short. */
char *describe_params(const Space *space, const double *point);
/* The parameters that vary, as cells of a table. */
void describe_param_titles(Table *table, const Space *space);
void describe_param_cells(Table *table, const Space *space, const double *point);
/* The same, after a trial's scores. */
void describe_titles(Table *table, const Spec *spec);
void describe_cells(Table *table, const Spec *spec, const TrialRecord *record);
/* "trial 7" or, with repeats, "the mean of trials 7-9". */
char *describe_origin(const Spec *spec, guint trial);
/* "val_loss=0.21", or "" when it has no score. */
char *describe_score(const Spec *spec, const TrialRecord *record);
/* One line each, with no newline. */
char *describe_best(const Spec *spec, guint objective, const TrialRecord *record,
                    const Style *style);
char *describe_active(const Spec *spec, const TrialRecord *record, double silent_s,
                      const Style *style);
/* `trial` is 0 for the next one. */
char *describe_wait(guint trial, const char *reason, const Style *style);
/* "50 trials or 2h00m". */
char *describe_budget(const Spec *spec);
/* "47 done, 2 running, 1 failed". */
char *describe_counts(const guint counts[TRIAL_STATE_COUNT]);
/* `path`, from the current folder if it lies below that. */
char *describe_path(const char *path);

/* The first lines of a run: what is tuned, for how long, and how many at once. */
void describe_experiment(FILE *out, const char *name, const Capacity *capacity);
