/* All the experiment's jobs: one listing tells which have changed, and their sum is the statement.
 */
#include "backends/sagemaker/state.h"

#include "backends/sagemaker/request.h"
#include "base/clock.h"
#include "base/count.h"
#include "base/fields.h"
#include "trial/layout.h"

#include <math.h>

static void sight(Training *training)
{
    Job *job = jobs_sight(training->sagemaker->setup.jobs, training->name);
    if (job && !training->job) {
        training_attach(training, job);
        training->is_stale = true;
    }
}

/* One that has ended is no stray, and if it is being adopted, `missing` comes for it. */
static void summary_cb(void *data, const json_t *summary)
{
    SageMaker *sagemaker = data;
    const char *name = field_text_or(summary, "TrainingJobName", "");
    if (!jobs_is_ours(sagemaker->setup.jobs, name))
        return;
    sagemaker->listed_unix_s =
        fmax(sagemaker->listed_unix_s, json_number_value(field(summary, "CreationTime")));
    if (bill_has(sagemaker->bill, name))
        return;
    Training *training = training_of(sagemaker, name);
    training_on_listed(training, summary);
    if (training->phase == PHASE_LIVE && !description_has_ended(summary))
        sight(training);
}

static void follow_up(Training *training)
{
    const Training *heir =
        training->heir ? g_hash_table_lookup(training->sagemaker->trainings, training->heir) : NULL;
    bool is_passed_over =
        !heir || heir->phase == PHASE_ENDED || description_has_trained(heir->description);
    if (!training->is_stale && !training->describing && is_passed_over)
        g_clear_pointer(&training->heir, g_free);
    if (training->phase < PHASE_LIVE)
        return;
    training->is_stale |=
        !training->is_listed && (training->phase == PHASE_LIVE || training_holds(training));
    if (training->job && !training->has_told_end)
        sight(training);
    training_tend(training);
}

static void listed_cb(void *data, const AwsReply *reply)
{
    SageMaker *sagemaker = data;
    g_autoptr(GList) all = g_hash_table_get_values(sagemaker->trainings);
    if (reply->verdict == AWS_OK) {
        sagemaker->newest_unix_s = sagemaker->listed_unix_s;
        for (const GList *at = all; at; at = at->next)
            follow_up(at->data);
        census_send_statement(sagemaker);
    }
    sagemaker_on_census(sagemaker, reply);
}

/* SageMaker filters by name after it has cut the pages, so with no time to begin at it would page
 * through all the jobs that the account has ever had. 0 if the clock has since been set back. */
static double before_first_job_unix_s(const SageMaker *sagemaker)
{
    enum { CLOCK_ERROR_S_MAX = 86400 };
    double created_unix_s = folder_created_unix_s(sagemaker->setup.folder);
    return created_unix_s <= clock_unix_s() ? created_unix_s - CLOCK_ERROR_S_MAX : 0;
}

/* After the first, it reaches back only to the oldest job that is not settled. */
void census_take(SageMaker *sagemaker)
{
    static const Listed jobs = {AWS_SAGEMAKER, "ListTrainingJobs", "TrainingJobSummaries", 0,
                                summary_cb,    listed_cb};
    double since_unix_s =
        sagemaker->newest_unix_s ? sagemaker->newest_unix_s : before_first_job_unix_s(sagemaker);
    GHashTableIter all;
    g_hash_table_iter_init(&all, sagemaker->trainings);
    for (Training *training; g_hash_table_iter_next(&all, NULL, (void **)&training);) {
        training->is_listed = false;
        since_unix_s = fmin(since_unix_s, training->created_unix_s);
    }
    sagemaker->census_unix_s = clock_unix_s();
    json_t *input = job_listing_input(since_unix_s);
    json_object_set_new(input, "NameContains", json_string(sagemaker->setup.prefix));
    pages_begin(&sagemaker->census, sagemaker->aws, &jobs, input, sagemaker);
}

static void scripts_listed_cb(void *data, const AwsReply *reply)
{
    SageMaker *sagemaker = data;
    for (size_t i = 0; i < json_array_size(reply->json); i++) {
        g_autofree char *folder =
            g_path_get_dirname(field_text(json_array_get(reply->json, i), "uri"));
        g_autofree char *name = g_path_get_basename(folder);
        if (!jobs_is_ours(sagemaker->setup.jobs, name) || bill_has(sagemaker->bill, name))
            continue;
        Training *training = training_of(sagemaker, name);
        training->phase = PHASE_LIVE;
        training->must_stop = true;
    }
    census_take(sagemaker);
}

void census_recall(SageMaker *sagemaker)
{
    const EngineSetup *setup = &sagemaker->setup;
    g_autofree char *uri = request_uri(setup->spec, setup->prefix, UPLOADS_FOLDER);
    sagemaker->has_recalled = true;
    s3_list(sagemaker->aws, &sagemaker->recalling, uri, scripts_listed_cb, sagemaker);
}

double census_held(const SageMaker *sagemaker, guint type)
{
    double n_jobs = 0;
    GHashTableIter all;
    g_hash_table_iter_init(&all, sagemaker->trainings);
    for (const Training *training; g_hash_table_iter_next(&all, NULL, (void **)&training);)
        n_jobs +=
            training_holds(training) && (type == training->type || type == sagemaker->n_types);
    return n_jobs * sagemaker->setup.spec->backend.instance_count;
}

static gboolean is_unaccounted(void *name G_GNUC_UNUSED, void *value, void *data G_GNUC_UNUSED)
{
    const Training *training = value;
    return training->phase == PHASE_LIVE && !training->description && isinf(training->sent_s);
}

bool census_is_described(const SageMaker *sagemaker)
{
    return !g_hash_table_find(sagemaker->trainings, is_unaccounted, NULL);
}

static Statement statement_without_own_instance(const SageMaker *sagemaker)
{
    Statement statement = {.spent = sagemaker->fare.earlier, .is_broke = sagemaker->is_broke};
    for (guint type = 0; type < sagemaker->n_types; type++)
        statement.spent += bill_instance_s(sagemaker->bill, type) *
                           catalog_product(sagemaker->catalog, type)->rate;
    GHashTableIter all;
    g_hash_table_iter_init(&all, sagemaker->trainings);
    for (Training *training; g_hash_table_iter_next(&all, NULL, (void **)&training);) {
        statement.n_jobs += training->phase >= PHASE_LIVE && training->job &&
                            training->job->launch.command && !training->has_told_end;
        if (bill_has(sagemaker->bill, training->name) || is_unaccounted(NULL, training, NULL))
            continue;
        double rate = catalog_product(sagemaker->catalog, training->type)->rate *
                      sagemaker->setup.spec->backend.instance_count;
        statement.spent += rate * training_billed_s(training);
        statement.rate += training_holds(training) ? rate : 0;
    }
    return statement;
}

Statement census_statement(const SageMaker *sagemaker)
{
    const Fare *fare = &sagemaker->fare;
    Statement statement = statement_without_own_instance(sagemaker);
    statement.spent += fare->rate * fmax(clock_unix_s() - fare->since_unix_s, 0);
    statement.rate += fare->rate;
    return statement;
}

static void describe_quotas(const SageMaker *sagemaker)
{
    json_auto_t *quotas = json_array();
    for (guint type = 0; type < sagemaker->n_types; type++) {
        double limit = account_quota(sagemaker->account, type)->limit;
        json_array_append_new(
            quotas,
            json_pack("{ss so sI}", "name", sagemaker->setup.spec->backend.instance_types[type],
                      "limit", isfinite(limit) ? json_integer(count_of(limit)) : json_null(),
                      "ours", (json_int_t)census_held(sagemaker, type)));
    }
    jobs_on_holdings(sagemaker->setup.jobs, "quotas", quotas);
}

/* Until earlier tuners' jobs are described, the sum would be too low. */
void census_send_statement(SageMaker *sagemaker)
{
    Statement statement = census_statement(sagemaker);
    statement.spent = census_is_described(sagemaker) ? statement.spent : NAN;
    if (aboard_is() && !isnan(statement.spent))
        aboard_note_cost(sagemaker->setup.folder, statement_without_own_instance(sagemaker).spent);
    sagemaker->spurns_pools =
        statement.rate > statement_rate_max(&statement, sagemaker->setup.spec);
    describe_quotas(sagemaker);
    jobs_on_statement(sagemaker->setup.jobs, &statement);
}
