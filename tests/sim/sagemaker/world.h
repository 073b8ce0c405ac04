/* A made-up SageMaker around the real core, remote/jobs.c and driver. It is linked in place of
 * net/aws.h, and waiting moves the clock. All its luck comes from one seed. */
#pragma once

#include "backends/remote/jobs.h"
#include "base/timer.h"
#include "core/core.h"
#include "net/aws.h"
#include "net/aws/pace.h"

#define PREFIX "besom-51a51a51a5"

enum { MINUTE_S = 60, HOUR_S = 3600, TYPES_MAX = 3, ALL_TYPES = TYPES_MAX, EPOCHS = 27 };

typedef struct {
    double least, most;
} Span;

typedef enum {
    OTHERS_NONE,
    OTHERS_VISIBLE,
    OTHERS_UNDESCRIBED, /* listed, but besom may describe only its own jobs */
    OTHERS_UNLISTED,
} Others;

/* What is left out is absent, unless a default is named. */
typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding)
    const char *name;
    guint quotas[TYPES_MAX + 1]; /* of each type, and over all */
    guint instances;             /* a trial's; 1 */
    guint parallel;              /* max */
    bool hides_quotas;           /* Service Quotas is denied */
    Span stop_s;                 /* 2 to 5 minutes */
    Span release_s;              /* after the final status */
    Others others;
    bool is_spot, keeps_warm;
    double capacity_error_odds, lost_reply_odds;
    double outage_gap_s; /* the mean time between two */
    double kill_gap_s;
    bool loses_machine; /* in every other kill, so that no broker is left */
    bool has_cost_budget;
    double hours;                 /* unless seeds are chosen; 1 */
    double held_min, refused_max; /* for one that is known to miss the targets */
} Scenario;

typedef enum { END_COMPLETED, END_STOPPED, END_NO_CAPACITY } End;

/* A training job's whole life, which a stop rewrites. What never comes is at INFINITY. */
typedef struct {
    char *name;
    guint trial; /* 0 for someone else's */
    guint type, instances;
    double created_s, billed_s, training_s, interrupted_s, stopped_s, exited_s, ended_s;
    double keep_alive_s, pool_ended_s; /* the latter is `ended_s` without a pool */
    double release_lag_s, listing_lag_s, log_lag_s;
    double epoch_s, final_loss;
    End end;
    const char *heir; /* the job that took its pool */
} Life;

typedef struct {
    double held, usable, training; /* instance-seconds, while trials wait */
    guint n_creates, n_refused;    /* once the quota is known */
    double cap_share;              /* of the cost budget, that was billed */
} Figures;

typedef struct {
    double tokens, filled_s;
    Pace pace;
} Lane;

typedef struct {
    TrialRecord *record;
    guint n_points;
    double curve[EPOCHS][2];
} Stored;

typedef struct {
    const Scenario *scenario;
    guint32 seed;
    GRand *luck;
    struct event_base *loop;
    Spec *spec;
    char *folder;
    Figures figures;
    double measured_s;

    GPtrArray *lives;    /* in order of creation */
    GPtrArray *holders;  /* those that may still hold quota */
    GHashTable *by_name; /* all */
    double old_bill;     /* of those that are no longer among `holders` */
    GHashTable *objects; /* in S3 */
    GHashTable *lanes;   /* by operation */
    struct event *visitor;
    guint n_wishes; /* other people's jobs that wait for quota */
    double next_wish_s, outage_s, outage_end_s;

    /* The tuner and its broker, each NULL while it is dead. */
    Core *core;
    Searcher *searcher;
    Jobs *jobs;
    Offer offer;
    Sizing sizing;
    GQueue orders;
    struct event *deadline;
    bool is_closed, is_short_of_money, has_read_quotas;
    bool was_refused[TYPES_MAX + 1]; /* this tuner, by each quota */
    double stated_cost;

    GArray *stored; /* at id - 1 */
    double elapsed_s;
} World;

/* The functions of net/aws.h have no other way to it. */
extern World world;

static inline double draw(Span span)
{
    return span.least + g_rand_double(world.luck) * (span.most - span.least);
}

static inline bool happens(double odds)
{
    return g_rand_double(world.luck) < odds;
}

/* The time until the next of some happenings that come at random; never, for a mean of 0. */
static inline double draw_gap_s(double mean_s)
{
    return mean_s ? -mean_s * log1p(-g_rand_double(world.luck)) : INFINITY;
}

/* clock.c */
void clock_reset(void);
double clock_to_unix_s(double steady_s);

/* fleet.c: the account's jobs, quotas and bill. */
extern const char *const type_names[TYPES_MAX];
extern const double hourly_prices[TYPES_MAX];
void fleet_begin(void);
void fleet_end(void);
/* Forgets the jobs that are released. */
void fleet_tidy(void);
/* The quota that has no room for the job, or -1. */
int fleet_find_full(guint type, guint instances);
Life *fleet_find_pool(guint type);
void fleet_create(const char *name, guint type, double keep_alive_s);
void fleet_stop(Life *life);
/* Instances of a type or of ALL_TYPES, that count against the quota. */
guint fleet_used(guint type);
double fleet_bill(void);
bool life_holds(const Life *life, double now_s);
double life_billed_s(const Life *life, double now_s);
double life_pool_s(const Life *life, double now_s);

/* service.c: the API. The reply owns its `json` and its `message`. */
AwsReply service_answer(const char *operation, const json_t *input);

/* tuner.c. Resumes after every kill, until the run ends and its broker has cleaned up. */
Ending tuner_run(void);

/* promises.c. Each aborts when a promise is broken. */
void promises_check_create(const char *name, guint type);
void promises_check_record(const TrialRecord *record);
void promises_check_cost(double cost);
void promises_check_step(void);
void promises_check_end(void);
