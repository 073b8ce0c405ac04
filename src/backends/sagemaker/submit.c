/* Finds a job its place within the quota and the budget, and creates it. */
#include "backends/sagemaker/state.h"

#include "backends/sagemaker/request.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static guint instances_of(const SageMaker *sagemaker)
{
    return sagemaker->setup.spec->backend.instance_count;
}

static void answer(Training *training, AnswerKind kind, const char *reason)
{
    training->phase = kind == ANSWER_ACCEPTED ? MAX(training->phase, PHASE_LIVE)
                      : kind == ANSWER_UNSURE ? PHASE_DOUBTFUL
                                              : PHASE_UNSENT;
    job_on_answer(training->job, kind, reason);
    if (kind != ANSWER_HELD || training->sagemaker->is_broke)
        census_send_statement(training->sagemaker);
}

static void on_taken(Training *training)
{
    SageMaker *sagemaker = training->sagemaker;
    const guint quotas[] = {training->type, sagemaker->n_types};
    for (size_t i = 0; i < G_N_ELEMENTS(quotas); i++)
        quota_on_taken(account_quota(sagemaker->account, quotas[i]),
                       census_held(sagemaker, quotas[i]), clock_steady_s());
    sagemaker->has_taken = training->is_holding = true;
    training->sent_s = clock_steady_s();
    answer(training, ANSWER_ACCEPTED, NULL);
}

/* The pool that it was to take is the experiment's to count again. */
static void disinherit(void *name G_GNUC_UNUSED, void *value, void *heir)
{
    Training *training = value;
    if (g_strcmp0(training->heir, heir) == 0) {
        g_clear_pointer(&training->heir, g_free);
        training->is_stale = true;
    }
}

static double count_warm(const SageMaker *sagemaker, guint type)
{
    double n_jobs = 0;
    GHashTableIter all;
    g_hash_table_iter_init(&all, sagemaker->trainings);
    for (const Training *training; g_hash_table_iter_next(&all, NULL, (void **)&training);)
        n_jobs += training->keeps_warm && training->type == type && training_holds(training);
    return n_jobs * instances_of(sagemaker);
}

static void on_over_quota(Training *training, const AwsReply *reply)
{
    SageMaker *sagemaker = training->sagemaker;
    Refusal refusal;
    bool is_read = quota_read_refusal(&refusal, reply->message);
    g_autofree char *name = refusal.name;
    refusal.asked = instances_of(sagemaker);
    if (is_read && strstr(name, "warm pool")) {
        *account_pools_max(sagemaker->account, training->type) =
            fmin(refusal.limit, count_warm(sagemaker, training->type));
    } else if (is_read && !refusal.is_of_instances) {
        /* Such as the size of a volume or the length of a job, which no wait changes. */
        g_autofree char *reason = g_strdup_printf(
            "a job asks for more than the quota '%s', which is %.0f in %s; ask for less, or raise "
            "it in Service Quotas",
            name, refusal.limit, aws_region(sagemaker->aws));
        answer(training, ANSWER_NEVER, reason);
        return;
    } else if (is_read) {
        bool is_of_type =
            strstr(name, sagemaker->setup.spec->backend.instance_types[training->type]);
        guint type = is_of_type ? training->type : sagemaker->n_types;
        Quota *quota = account_quota(sagemaker->account, type);
        text_set(&quota->name, name);
        quota_on_refused(quota, &refusal, census_held(sagemaker, type), clock_steady_s());
        account_look_soon(sagemaker->account);
    }
    answer(training, ANSWER_LATER, reply->trouble);
}

/* All requests are alike, so until one is taken, a refusal is the file's fault. */
static void on_failure(Training *training, const AwsReply *reply)
{
    SageMaker *sagemaker = training->sagemaker;
    training->phase = PHASE_UNSENT;
    g_hash_table_foreach(sagemaker->trainings, disinherit, training->name);
    if (g_str_equal(reply->code, "ResourceLimitExceeded")) {
        on_over_quota(training, reply);
        return;
    }
    sagemaker_heed_denial(sagemaker, reply);
    g_autofree char *message = g_strconcat("backend: ", reply->trouble, NULL);
    if (reply->verdict == AWS_REFUSED && !sagemaker->has_taken)
        jobs_on_fatal(sagemaker->setup.jobs, ERROR_MISTAKE, message);
    answer(training, ANSWER_LATER, reply->trouble);
}

static void created_cb(void *data, const AwsReply *reply)
{
    Training *training = data;
    /* After a lost reply, the refusal may be that of a second try, while the first was taken. */
    if (reply->verdict == AWS_OK || g_str_equal(reply->code, "ResourceInUse"))
        on_taken(training);
    else if (reply->verdict == AWS_UNSURE || reply->follows_lost_reply)
        answer(training, ANSWER_UNSURE, reply->trouble);
    else
        on_failure(training, reply);
}

char *submit_script_uri(const Training *training, const char *file)
{
    const EngineSetup *setup = &training->sagemaker->setup;
    return request_uri(setup->spec, setup->prefix, UPLOADS_FOLDER "%s/%s", training->name, file);
}

static void script_sent_cb(void *data, const AwsReply *reply)
{
    Training *training = data;
    SageMaker *sagemaker = training->sagemaker;
    if (reply->verdict != AWS_OK) {
        on_failure(training, reply);
        return;
    }
    g_autofree char *script_uri = submit_script_uri(training, "");
    Placement placement = {sagemaker->setup.spec->backend.instance_types[training->type],
                           training->keeps_warm, script_uri, uploads_uri(sagemaker->uploads)};
    training->billed_unix_s = clock_unix_s();
    aws_ask(
        sagemaker->aws, &training->sending, AWS_SAGEMAKER, "CreateTrainingJob",
        request_for_trial(&sagemaker->setup, training->job, &placement, aws_region(sagemaker->aws)),
        created_cb, training);
}

static void send_script(Training *training)
{
    SageMaker *sagemaker = training->sagemaker;
    g_autofree char *uri = submit_script_uri(training, REQUEST_SCRIPT_NAME);
    char *script = request_script(training->job, sagemaker->setup.spec);
    g_autoptr(GBytes) content = g_bytes_new_take(script, strlen(script));
    s3_put(sagemaker->aws, &training->sending, uri, content, script_sent_cb, training);
}

static void supplies_sent_cb(void *training, const AwsReply *reply)
{
    if (reply->verdict == AWS_OK)
        send_script(training);
    else
        on_failure(training, reply);
}

static gboolean is_free_pool(void *name G_GNUC_UNUSED, void *value, void *type)
{
    const Training *training = value;
    return training->type == GPOINTER_TO_UINT(type) && training_has_idle_pool(training) &&
           !training->heir && !training->is_releasing;
}

/* From the worst to the best. */
typedef enum { FIT_NEVER, FIT_DEAR, FIT_FULL, FIT_SHUNNED, FIT_ROOM, FIT_POOL } Fit;

static Fit judge_quotas(SageMaker *sagemaker, guint type, char **reason)
{
    const guint quotas[] = {type, sagemaker->n_types};
    for (size_t i = 0; i < G_N_ELEMENTS(quotas); i++) {
        const Quota *quota = account_quota(sagemaker->account, quotas[i]);
        if (quota->limit < instances_of(sagemaker)) {
            *reason = g_strdup_printf(
                "the quota '%s' is %.0f in %s, and a trial takes %u; raise it in Service Quotas",
                quota->name, quota->limit, aws_region(sagemaker->aws), instances_of(sagemaker));
            return FIT_NEVER;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(quotas); i++) {
        const Quota *quota = account_quota(sagemaker->account, quotas[i]);
        double ours = census_held(sagemaker, quotas[i]);
        if (quota_room(quota, ours, clock_steady_s()) < instances_of(sagemaker)) {
            *reason = quota_explain(quota, ours);
            return FIT_FULL;
        }
    }
    return clock_steady_s() < sagemaker->shunned_s[type] ? FIT_SHUNNED : FIT_ROOM;
}

static Fit judge_type(SageMaker *sagemaker, guint type, const Job *job, const Statement *statement,
                      char **reason)
{
    const Spec *spec = sagemaker->setup.spec;
    if ((*reason = catalog_find_lack(sagemaker->catalog, type, &job->launch.needs)))
        return FIT_NEVER;
    bool has_pool = g_hash_table_find(sagemaker->trainings, is_free_pool, GUINT_TO_POINTER(type));
    Fit fit = has_pool ? FIT_POOL : judge_quotas(sagemaker, type, reason);
    double rate =
        has_pool ? 0 : catalog_product(sagemaker->catalog, type)->rate * instances_of(sagemaker);
    if (fit <= FIT_FULL || !(statement->rate + rate > statement_rate_max(statement, spec)))
        return fit;
    *reason =
        g_strdup_printf("the cost budget of %s has no room for another job on %s",
                        number_dollars(spec->budget.cost).text, spec->backend.instance_types[type]);
    return FIT_DEAR;
}

/* The best fit, and among equals the first type. A warm pool is billed anyway, so it goes first. */
static Fit choose_type(Training *training, GString *reasons)
{
    SageMaker *sagemaker = training->sagemaker;
    Statement statement = census_statement(sagemaker);
    Fit best = FIT_NEVER;
    for (guint type = 0; type < sagemaker->n_types; type++) {
        g_autofree char *reason = NULL;
        Fit fit = judge_type(sagemaker, type, training->job, &statement, &reason);
        if (reason && !strstr(reasons->str, reason))
            g_string_append_printf(reasons, "%s%s", reasons->len ? "; " : "", reason);
        training->type = fit > best ? type : training->type;
        best = MAX(best, fit);
    }
    sagemaker->is_broke = best == FIT_DEAR && statement.n_jobs == 0;
    return best;
}

static bool may_keep_warm(SageMaker *sagemaker, guint type)
{
    const BackendSpec *backend = &sagemaker->setup.spec->backend;
    double most = *account_pools_max(sagemaker->account, type);
    if (backend->keep_alive_s && most < instances_of(sagemaker)) {
        g_autofree char *remark = g_strdup_printf(
            "no instance is kept warm, for lack of the quota '%s for training warm pool usage'",
            backend->instance_types[type]);
        jobs_remark(sagemaker->setup.jobs, remark);
    }
    return backend->keep_alive_s && count_warm(sagemaker, type) + instances_of(sagemaker) <= most;
}

static bool is_informed(const SageMaker *sagemaker)
{
    const Spec *spec = sagemaker->setup.spec;
    const Resources *given = spec_resources(spec);
    bool needs_catalog = (spec->budget.cost && !spec->backend.prices) || given->gives_cpus ||
                         given->gives_memory || given->gives_gpus || given->gives_gpu_memory;
    return account_is_read(sagemaker->account) && census_is_described(sagemaker) &&
           (!needs_catalog || catalog_is_read(sagemaker->catalog));
}

/* False when it has been answered. */
static bool place(Training *training)
{
    SageMaker *sagemaker = training->sagemaker;
    if (!is_informed(sagemaker)) {
        answer(training, ANSWER_HELD, "the account's quotas, jobs and prices are being read");
        return false;
    }
    if (!sagemaker_check_prices(sagemaker)) {
        answer(training, ANSWER_HELD, "the cost budget cannot be kept without a price");
        return false;
    }
    g_autoptr(GString) reasons = g_string_new(NULL);
    Fit fit = choose_type(training, reasons);
    if (fit <= FIT_FULL) {
        answer(training, fit == FIT_NEVER ? ANSWER_NEVER : ANSWER_HELD, reasons->str);
        return false;
    }
    if (!aboard_is_saved(sagemaker->setup.folder, training->offered_s)) {
        answer(training, ANSWER_HELD, "its record is being saved in S3");
        return false;
    }
    Training *pool =
        g_hash_table_find(sagemaker->trainings, is_free_pool, GUINT_TO_POINTER(training->type));
    if (pool)
        pool->heir = g_strdup(training->name);
    training->keeps_warm = pool || may_keep_warm(sagemaker, training->type);
    return true;
}

void submit_job(Engine *engine, Job *job)
{
    SageMaker *sagemaker = (SageMaker *)engine;
    Training *training = training_of(sagemaker, job->name);
    training_attach(training, job);
    training->offered_s = training->offered_s ? training->offered_s : clock_steady_s();
    if (training->phase >= PHASE_LIVE) {
        training->is_stale = true;
        answer(training, ANSWER_ACCEPTED, NULL);
        return;
    }
    training->phase = PHASE_UNSENT;
    g_hash_table_foreach(sagemaker->trainings, disinherit, training->name);
    if (!place(training))
        return;
    training->phase = PHASE_DOUBTFUL;
    training->billed_unix_s = clock_unix_s();
    if (uploads_are_sent(sagemaker->uploads))
        send_script(training);
    else
        uploads_send(sagemaker->uploads, supplies_sent_cb, training);
}
