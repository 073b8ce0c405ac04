/* What is known of one of the account's quotas, and so how much of it is free. No I/O, no clock.
 *
 * A refusal may tell of more use than can be seen: SageMaker may release an instance some time
 * after its job's end, and other people's jobs may be hidden. That use is the `doubt`, and since
 * only a request can tell when it is over, one is let through after ever longer pauses. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Amounts are instances. */
typedef struct {
    char *name;   /* as Service Quotas has it */
    double limit; /* INFINITY while it is not known */
    double others;

    double doubt, probe_s, probe_pause_s;
    double relearn_s, relearn_pause_s; /* for a limit that only refusals have told */

    double lag_s;     /* from a job's end to its release, as far as that is learnt */
    GArray *releases; /* those that may be within it */
    double suspect_s; /* the end that the doubt may be owed to; or NAN */
    double freed_s;   /* the latest end */
    double job_s;     /* for how long a job holds its instances, by a moving average */
    guint n_jobs;
} Quota;

/* Takes over `name`. */
Quota quota_new(char *name);
void quota_clear(Quota *quota);

/* `ours` is what the experiment's jobs and pools hold. */
double quota_room(const Quota *quota, double ours, double now_s);

void quota_on_listed(Quota *quota, double limit);
void quota_on_others(Quota *quota, double others, double now_s);
void quota_on_freed(Quota *quota, double instances, double now_s);
/* For how long one of the experiment's jobs held its instances. */
void quota_on_held(Quota *quota, double held_s);
/* `ours` counts the job that was taken. */
void quota_on_taken(Quota *quota, double ours, double now_s);

typedef struct {
    char *name;
    double limit, used, asked; /* NAN for what is not said */
    bool is_of_instances;      /* and not of gigabytes or seconds */
} Refusal;

/* From the text of a ResourceLimitExceeded. False when it names no quota; else free the name. */
bool quota_read_refusal(Refusal *refusal, const char *message);
/* `ours` does not count the job that was refused, which `asked` for so many. */
void quota_on_refused(Quota *quota, const Refusal *refusal, double ours, double now_s);

/* Why there is no room, for people. The caller frees it. */
char *quota_explain(const Quota *quota, double ours);
