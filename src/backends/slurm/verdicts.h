/* What Slurm's words mean for a trial. */
#pragma once

#include "backends/slurm/queue.h"
#include "backends/slurm/spool.h"
#include "base/errand.h"

/* For what a command that failed has said. */
bool verdict_is_unreachable(const char *said);

typedef struct {
    AnswerKind kind;
    bool is_unfamiliar; /* a refusal that may be for any job: no such account, or a site's own rule
                         */
    guint64 id;         /* of a job that was accepted */
    char *reason;       /* for the others; the caller frees it */
} Reply;

Reply verdict_on_submit(const ErrandResult *result);

/* For a pending job. */
bool verdict_is_hopeless(const Row *row);
/* The caller frees it. */
char *verdict_explain_wait(const Row *row);

/* For the job `id`, whose command has started. `rows` are those of its name, which have all ended;
 * it need not be among them. */
Outcome verdict_on_end(const Row *rows, guint64 id, const Spool *spool);
/* Whether Slurm says that the batch script ran to its end, and so wrote the status. */
bool verdict_expects_status(const Row *rows, guint64 id);
/* Whether Slurm ended that job itself, and if so how. */
bool verdict_of_state(const Row *rows, guint64 id, Outcome *outcome);
