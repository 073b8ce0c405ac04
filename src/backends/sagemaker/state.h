/* The driver's insides, shared by its files and by nothing else. */
#pragma once

#include "backends/sagemaker/aboard.h"
#include "backends/sagemaker/account.h"
#include "backends/sagemaker/bill.h"
#include "backends/sagemaker/catalog.h"
#include "backends/sagemaker/description.h"
#include "backends/sagemaker/pages.h"
#include "backends/sagemaker/tail.h"
#include "backends/sagemaker/uploads.h"

typedef struct SageMaker SageMaker;

typedef enum {
    PHASE_UNSENT,
    PHASE_DOUBTFUL, /* its request is under way, or the reply was lost */
    PHASE_LIVE,
    PHASE_ENDED,
} Phase;

/* One of the experiment's training jobs, for as long as it is an attempt's, or it or its warm pool
 * may cost anything. */
typedef struct {
    SageMaker *sagemaker;
    char *name;
    Job *job; /* NULL once it is released, or if it never was an attempt of this tuner's */
    Phase phase;
    guint type; /* its place in `instance_type`; the first until an earlier tuner's is described */
    bool keeps_warm;
    char *heir; /* the job that is counted in place of its pool, being sent to take it; or NULL */

    AwsCall *sending, *describing, *ending; /* the last stops it, or releases its pool */
    double offered_s;                       /* when it was first submitted; or 0 */
    double sent_s, ending_s;
    bool must_stop, is_releasing;

    json_t *description; /* NULL until there is one */

    bool is_stale;  /* the summary has changed since it was described */
    bool is_listed; /* by the census that is under way, or else the last */
    bool has_listed_end;
    double created_unix_s; /* by SageMaker's clock; NAN until it is listed */
    double billed_unix_s;  /* since when, at the earliest */

    Tail *tail;
    bool is_over, has_told_end; /* for its attempt */
    bool is_holding;            /* it counted against the quota when that was last worked out */
} Training;

struct SageMaker {
    Engine engine;
    EngineSetup setup;
    guint n_types;
    Aws *aws;
    Catalog *catalog;
    Account *account;
    Bill *bill;
    Fare fare;
    Uploads *uploads;
    Tails tails;
    GHashTable *trainings; /* by name */

    AwsCall *recalling;
    bool has_recalled;
    Pages census;
    double census_unix_s; /* when the last one began */
    double newest_unix_s; /* of the creation times in it; 0 before the first */
    double listed_unix_s;
    struct event *closing; /* the next census, while pools are being released */
    bool is_closing;

    double *shunned_s; /* for each type, until when it is a last resort */
    bool spurns_pools; /* the budget would allow no job even in an idle one */
    bool is_broke, has_taken, has_trained;
};

/* training.c: one job, from its first sighting to its bill. */
/* Finds it, or else makes it. */
Training *training_of(SageMaker *sagemaker, const char *name);
void training_attach(Training *training, Job *job);
void training_free(Training *training);
void training_on_listed(Training *training, const json_t *summary);
/* Asks for whatever is due: a description, a stop, the release of its pool. */
void training_tend(Training *training);
/* Enters it in the bill, if that is final; and then forgets it, unless it is an attempt's. */
void training_settle(Training *training);
bool training_has_idle_pool(const Training *training);
/* Whether it or its pool counts against the quota, and may be billed. */
bool training_holds(const Training *training);
/* Its instances' and its pool's so far, as far as is known and else the most. */
double training_billed_s(const Training *training);

/* census.c: all the jobs. */
void census_take(SageMaker *sagemaker);
/* The same, after finding the jobs that are too new to be listed by the scripts uploaded for them.
 */
void census_recall(SageMaker *sagemaker);
/* Instances that the experiment holds of a type or, for the one after the last, of all. */
double census_held(const SageMaker *sagemaker, guint type);
/* Whether every job of earlier tuners is accounted for. */
bool census_is_described(const SageMaker *sagemaker);
Statement census_statement(const SageMaker *sagemaker);
void census_send_statement(SageMaker *sagemaker);

/* submit.c */
void submit_job(Engine *engine, Job *job);
/* Of its script. The caller frees it. */
char *submit_script_uri(const Training *training, const char *file);

/* sagemaker.c */
void sagemaker_on_census(SageMaker *sagemaker, const AwsReply *reply);
/* Ends the run if it has a cost budget and the prices have turned out to be lacking. */
bool sagemaker_check_prices(const SageMaker *sagemaker);
/* Ends the run if the reply says that a permission is missing. */
void sagemaker_heed_denial(const SageMaker *sagemaker, const AwsReply *reply);
