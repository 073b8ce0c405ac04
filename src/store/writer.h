/* The one writer of an experiment. Changes are committed in batches by a thread of its own, so no
 * call waits for the disk but those that open and close. A batch that fails is tried again. */
#pragma once

#include "store/claim.h"
#include "store/run_state.h"
#include "trial/attempt.h"
#include "trial/standings.h"

typedef struct StoreWriter StoreWriter;

typedef struct {
    RunState state;
    double elapsed_s;
    const char *note;                    /* why it ended, or why it starts nothing; or NULL */
    const char *spec_yaml, *gpu_changes; /* both NULL when they are unchanged */
} RunUpdate;

/* Makes the store if the folder has none. `directory` is where trials run, and `lessons` is NULL
 * unless there are new ones. `claim` and `spec` must outlive the writer. */
StoreWriter *store_writer_open(const char *folder, const Claim *claim, const Spec *spec,
                               const char *directory, const GPtrArray *lessons, GError **error);
/* Commits what is left. Afterwards only store_writer_take and store_writer_free may be called. */
void store_writer_finish(StoreWriter *writer);
void store_writer_free(StoreWriter *writer);

/* Ten hex digits that tell the experiment from any other, for the names of its jobs. */
const char *store_writer_uid(const StoreWriter *writer);

/* News is committed at once, unless it comes in a torrent. The rest waits for company, if the last
 * commit was only a moment ago. */
void store_writer_put_trial(StoreWriter *writer, const TrialRecord *record, bool is_news);
void store_writer_put_curves(StoreWriter *writer, guint trial, const Report *report);
/* Returns a ticket, which store_writer_ticket reaches when this is committed. */
guint64 store_writer_put_run(StoreWriter *writer, const RunUpdate *update);
/* Has what was put committed now, whatever the rations. */
void store_writer_hurry(StoreWriter *writer);

/* Readable when store_writer_take has something new. */
int store_writer_fd(const StoreWriter *writer);
/* The TrialRecords that were committed since the last call. Sets `error` while commits fail. */
GPtrArray *store_writer_take(StoreWriter *writer, GError **error);
guint64 store_writer_ticket(StoreWriter *writer);
/* Whether all that was put is committed. */
bool store_writer_is_settled(StoreWriter *writer);
