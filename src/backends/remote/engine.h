/* What a driver for a remote engine provides, and what it reports. A driver only translates. Which
 * jobs should exist, what to do after a lost reply, when to try again and what to clean up is
 * decided once for all engines, in jobs.c.
 *
 * A driver runs on the loop of the experiment's broker, and never blocks it. It may answer any call
 * from within that call. It touches no job whose name lacks the experiment's prefix. */
#pragma once

#include "backends/backend.h"

#include <jansson.h>

typedef struct Jobs Jobs;

/* One attempt. It lasts until `release`. */
typedef struct {
    char *name; /* PREFIX-TRIAL-ATTEMPT, in lower case letters, digits and '-' */
    /* All zero for a stray: one of the experiment's that nobody wants, and that is being cancelled.
     * If `is_adopted`, its output is wanted again from the start. */
    Launch launch;
    bool is_cancelled;
    void *handle; /* the driver's own */
} Job;

typedef struct {
    const Spec *spec;
    const char *folder; /* the experiment's */
    const char *prefix; /* of its jobs' names, and of no other's: "besom-3fa85f64c2" */
    struct event_base *loop;
    Jobs *jobs;
    bool only_cleans; /* nothing will be submitted, and the code may be gone */
} EngineSetup;

typedef struct Engine Engine;
struct Engine {
    /* Finds out how all the jobs stand, in a number of requests that does not grow with theirs, and
     * ends with jobs_on_looked. Never two at once. One that is watching may answer at once, unless
     * `needs_census`. Nothing is submitted before one has succeeded. */
    void (*look)(Engine *engine, bool needs_census);
    /* Ends with job_on_answer. The same name may come again, but only after an answer other than
     * ANSWER_ACCEPTED; even so the command must not run twice. */
    void (*submit)(Engine *engine, Job *job);
    /* Comes again with no grace when that is over, and then now and again until job_on_over. */
    void (*cancel)(Engine *engine, Job *job, double grace_s);
    /* A job that was accepted, sighted or adopted is not in a census. Ends with job_on_ended. */
    void (*missing)(Engine *engine, Job *job);
    /* Frees the handle, drops any request about the job, and removes what is left of it. */
    void (*release)(Engine *engine, Job *job);
    /* No job is left. Removes whatever else the experiment has put there, by any tuner, and ends
     * with jobs_on_closed. It comes again after trouble. */
    void (*close)(Engine *engine);
    void (*free)(Engine *engine);

    guint submits_max; /* that may be unanswered at once */
    /* The pause between looks: the least just after a change, growing to the most without one. */
    double look_s_min, look_s_max;
    double settle_s; /* how long after a lost reply the job may still appear */
    /* Unless NULL, it hears of each new job at once, while that may still wait its turn to be sent.
     */
    void (*expect)(Engine *engine, Job *job);
};

/* Checks only what needs no engine. The message says what to change. */
Engine *engine_new(const EngineSetup *setup, GError **error);

/* Every reason is a phrase for people, in the engine's own words where it has any. */
typedef enum {
    ANSWER_ACCEPTED, /* also when that name exists already */
    ANSWER_UNSURE,   /* the reply was lost, or says that the engine is unwell */
    ANSWER_LATER,    /* a quota or a rate refuses it for now */
    ANSWER_HELD,     /* by the driver's own count, from within `submit`. Others may pass it, and it
                        comes again after each look. */
    ANSWER_NEVER,    /* no trial with these needs can ever run there */
} AnswerKind;

void job_on_answer(Job *job, AnswerKind kind, const char *reason);

bool jobs_is_ours(const Jobs *jobs, const char *name);
/* Whether it has been started, adopted or sighted, and not yet released. */
bool jobs_is_tracked(const Jobs *jobs, const char *name);
/* Has the jobs that were held offered again now, rather than after the next look. */
void jobs_expect_room(Jobs *jobs);
/* For each job that the engine shows. NULL unless the name is of this experiment, and for a job
 * that has ended or gone missing. */
Job *jobs_sight(Jobs *jobs, const char *name);
/* `trouble` is NULL on success. `is_census`: every job that existed when the look began, and still
 * does, was sighted. */
void jobs_on_looked(Jobs *jobs, bool is_census, const char *trouble);
void jobs_on_closed(Jobs *jobs, const char *trouble);
/* Ends the run, for what waiting cannot mend: wrong credentials, no such partition or image. */
void jobs_on_fatal(Jobs *jobs, ErrorCode code, const char *reason);
/* Only for an engine that bills. A job's end must follow the statement that no longer counts it. */
void jobs_on_statement(Jobs *jobs, const Statement *statement);
/* For people to look at: `key` is "quotas" or "machines", and `list` is as in docs/api.md. */
void jobs_on_holdings(Jobs *jobs, const char *key, json_t *list);
/* Whether the engine has never answered, and no earlier tuner is known to have used it. */
bool jobs_are_untouched(const Jobs *jobs);
/* Whether no more jobs will come. */
bool jobs_are_winding_up(const Jobs *jobs);
/* Tells the user, once for each text. */
void jobs_remark(Jobs *jobs, const char *text);

/* These may come again and again, and for strays too. */
void job_on_pending(Job *job, const char *reason);
/* The engine would let it pend for ever. It is cancelled, and counts as ANSWER_NEVER. */
void job_on_hopeless(Job *job, const char *reason);
/* Where its main process is. `host` is NULL or empty while that is not known. */
void job_on_placed(Job *job, const char *host);
void job_on_running(Job *job);
/* Each byte once, in order, without the engine's own lines. */
void job_on_output(Job *job, const char *bytes, size_t size);
/* The engine's own lines, for the log alone, where they explain why there was no output. */
void job_on_chatter(Job *job, const char *bytes, size_t size);
/* It has ended by itself or been cancelled, and only its last output is still to be read. */
void job_on_over(Job *job);
/* Once, when the engine confirms that it holds nothing any more and all its output is read. The
 * engine's verdict outranks the exit status, since a script may exit with 0 on SIGTERM. A job that
 * besom cancelled counts as stopped whatever this says. */
void job_on_ended(Job *job, Outcome outcome);

/* Lines for a POSIX shell that make the trial's folders and files, or check that shared ones are
 * there, and export its variables. Those of `env` are not among them. The caller frees it. */
char *job_prologue(const Job *job, const Spec *spec);
