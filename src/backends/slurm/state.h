/* The insides of the driver, shared by slurm.c and follow.c and by nothing else. */
#pragma once

#include "backends/slurm/partition.h"
#include "backends/slurm/signals.h"
#include "backends/slurm/verdicts.h"

typedef struct {
    Engine engine;
    EngineSetup setup;
    Errand *sinfo;
    Partition *partition; /* NULL until sinfo has answered */
    Queue *queue;
    Signals *signals;
    bool has_accepted, has_run;

    GHashTable *batches; /* by name */
    GQueue followed;     /* whose files are read, the next one first */
    struct event *tick;
} Slurm;

/* A Job's handle. After a lost reply, Slurm may have several jobs for it. A stray has none. */
typedef struct {
    Slurm *slurm;
    Job *job;
    Spool spool;
    bool has_spool, is_revoked;
    Errand *sbatch;
    double answered_s; /* an earlier listing may lack one of its jobs */
    guint64 id;        /* of the last that was accepted, or 0 */

    GList link; /* in `followed`, while it has data */
    double news_s, visit_due_s;
    bool has_begun, is_finishing; /* by its files */
    bool is_over, has_ended;      /* by Slurm, and then with all of it read */
    double turned_s; /* when it was last seen to be finishing, was cancelled, or was over */
} Batch;

static inline const Row *rows_of(const Slurm *slurm, const Job *job)
{
    return g_hash_table_lookup(queue_rows(slurm->queue), job->name);
}

/* follow.c */
void follow_begin(Batch *batch);
void follow_stop(Batch *batch);
/* Slurm holds nothing for it any more. Leads to job_on_ended. */
void follow_to_end(Batch *batch);
void follow_tick_cb(evutil_socket_t fd, short what, void *data); /* the Slurm */
