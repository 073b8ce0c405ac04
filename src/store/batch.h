/* Changes that wait for one commit. Those to the same trial are merged, so a batch is never larger
 * than the trials that it touches. Private to store/. */
#pragma once

#include "store/database.h"
#include "store/writer.h"

typedef struct Batch Batch;

Batch *batch_new(const Spec *spec);
void batch_free(Batch *batch);

void batch_put_trial(Batch *batch, const TrialRecord *record);
void batch_put_curves(Batch *batch, guint trial, const Report *report);
void batch_put_run(Batch *batch, const RunUpdate *update);

/* All of it or none. */
bool batch_commit(const Batch *batch, sqlite3 *db, GError **error);
/* Moves its TrialRecords to the end of `records`. */
void batch_move_records(Batch *batch, GPtrArray *records);
