/* Follows the CloudWatch log of a job's first instance, and passes on what its command printed. */
#pragma once

#include "backends/sagemaker/sagemaker.h"

typedef struct Tail Tail;

/* What the tails of one experiment share. */
typedef struct {
    const EngineSetup *setup;
    Aws *aws;
    guint n_polling;
} Tails;

typedef struct {
    bool has_begun, has_ended; /* the command, by the script's marks */
    int status;
} TailMarks;

/* `done` is called once, after tail_finish, and may free the tail. */
Tail *tail_new(Tails *tails, Job *job, void (*done)(void *data, TailMarks marks), void *data);
void tail_free(Tail *tail);

/* The job is over. Its last lines are waited for, but no longer than `patience_s`. */
void tail_finish(Tail *tail, double patience_s);
