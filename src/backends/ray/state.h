/* The insides of the Ray driver, shared by its files and by nothing else. */
#pragma once

#include "backends/ray/excerpt.h"
#include "backends/ray/ledger.h"
#include "backends/remote/code.h"
#include "backends/remote/engine.h"
#include "net/ray.h"

typedef enum {
    LEFTOVER_SPENT,
    LEFTOVER_PLUG,   /* keeps an occupied GPU from the next job, and ends by itself */
    LEFTOVER_DEMAND, /* shows the held trials to the autoscaler, and ends by itself */
    LEFTOVER_KINDS,
} LeftoverKind;

/* For so long after a submission or a job's last word, Ray is looked at as often as may be. */
enum { BRISK_S = 3 };

typedef struct RayDemand RayDemand;

typedef struct {
    Engine engine; /* first, so that an Engine is a Ray */
    EngineSetup setup;
    RayApi api;
    Ledger *ledger;
    RayDemand *demand; /* NULL unless besom scales the cluster */
    Code code;
    char *code_name; /* of its package; NULL without code */

    double nodes_due_s, code_due_s, list_began_s;
    double brisk_until_s;
    bool is_closing;
    struct event *timer; /* for the next list while closing */

    GPtrArray *live;   /* of Claim: the trials that Ray has, or is being sent */
    GHashTable *held;  /* of RayJob: those that wait for room for their workers */
    GHashTable *holds; /* why, by their bundles; emptied whenever more may fit */

    GQueue unread; /* of RayJob, whose logs are due */
    guint n_reading;

    GHashTable *erasures;  /* by name */
    GHashTable *leftovers; /* by name */
    guint n_standing[LEFTOVER_KINDS];
    double demand_due_s;
    guint64 n_admitted, demand_at; /* a demand is out of date once a held trial is admitted */
    guint n_occupied;              /* jobs in a row that found their GPU so */
    char *occupation;              /* what the last of them found */
} Ray;

typedef enum { PHASE_UNSEEN, PHASE_PENDING, PHASE_RUNNING, PHASE_OVER } Phase;

/* A Job's handle. */
typedef struct {
    Ray *ray;
    Job *job;
    Phase phase;
    Claim claim;
    bool is_live, is_demanded, may_exist;
    char *node_selector;
    double sent_s;
    HttpCall *call; /* that submits or cancels it */
    double blanked_s;
    bool was_stopped;
    enum { SECRETS_UNSENT, SECRETS_SENT, SECRETS_ERASED } secrets; /* in its ticket */

    Excerpt excerpt;
    GList link; /* in `unread` */
    HttpCall *read;
    bool is_unread, is_last_read;
    double read_due_s, read_pause_s, unreadable_since_s;
    json_t *ending; /* Ray's last word on it */
} RayJob;

/* ray.c */
/* Tells of a reply that is no success, if waiting cannot mend it, and describes it. */
char *ray_trouble(Ray *ray, const HttpReply *reply);
bool ray_has_secrets(const Ray *ray);
Phase ray_phase(const json_t *details);

/* submit.c */
RayJob *rayjob_of(Ray *ray, Job *job);
void rayjob_submit(Engine *engine, Job *job);
void rayjob_cancel(Engine *engine, Job *job, double grace_s);
void rayjob_release(Engine *engine, Job *job);
/* Has Ray drop the job's ticket in ten minutes, or after that once the job is gone. */
void ray_expire_ticket(const Ray *ray, const char *name);
/* Puts it in the ledger, or takes it out. */
void rayjob_set_live(RayJob *self, bool is_live);

/* erasures.c: tickets that hold the values of `env`, and are needed no longer. */
GHashTable *erasures_new(void);
/* Does nothing unless the job's secrets are SECRETS_SENT. */
void erasures_add(RayJob *self);
/* After a whole list. Returns whether any must still be waited for before closing. */
bool erasures_sweep(Ray *ray);

/* demand.c: keeps the cluster's scaler told of the trials, and hears what they cost. */
RayDemand *demand_new(Ray *ray, GError **error);
void demand_free(RayDemand *demand);
void demand_expect(Engine *engine, Job *job);
/* These three accept a NULL demand. The first is for a trial that has found its node. */
void demand_on_change(RayDemand *demand);
void demand_count(RayDemand *demand, RayJob *job, bool counts);
/* Takes over `reason`, and adds what the scaler says of its machines. */
char *demand_explain(const RayDemand *demand, char *reason);
/* As ledger_explain_misfit, for the cluster at its largest. */
char *demand_explain_misfit(const RayDemand *demand, const Claim *claim);
/* Where a job is to send its trial's folder. The caller frees it. */
char *demand_return_path(const RayDemand *demand, guint trial);
/* Lets the workers go, and then ends with jobs_on_closed. */
void demand_withdraw(RayDemand *demand);

/* watch.c */
/* `details` are the job's in a list. */
void rayjob_on_sighted(RayJob *self, json_t *details);
void rayjob_missing(Engine *engine, Job *job);
void rayjob_drop_reads(RayJob *self);
void rayjobs_read_logs(Ray *ray);

/* leftovers.c: jobs that are no trial's, but are still to be stopped or deleted. */
GHashTable *leftovers_new(void);
void leftovers_add(Ray *ray, const char *name, LeftoverKind kind);
/* Whether this job of a list is one. */
bool leftovers_sight(Ray *ray, const char *name, const json_t *details);
/* After a whole list. Returns whether any must still be waited for before closing. */
bool leftovers_sweep(Ray *ray);
bool leftovers_have(const Ray *ray, LeftoverKind kind);
/* The submission of a job that shows the held trials, if one is due; else NULL. */
GBytes *leftovers_begin_demand(Ray *ray);
