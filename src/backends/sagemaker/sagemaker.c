/* The driver's face, and its closing: no job, no warm pool and no upload is left. */
#include "backends/sagemaker/state.h"

#include "backends/sagemaker/request.h"
#include "base/timer.h"

/* An account may create about one job a second, and list them twice. One request at a time also
 * keeps the count exact that a refusal is compared with. */
enum { SUBMITS_MAX = 1 };
static const double LOOK_S_MIN = 0.4, LOOK_S_MAX = 3, SETTLE_S = 10, CLOSING_PAUSE_S = 0.5;

Aws *sagemaker_connect(const Spec *spec, struct event_base *loop, GError **error)
{
    const BackendSpec *backend = &spec->backend;
    AwsSettings users = {backend->profile, backend->region, backend->credentials != NULL};
    return aws_new(loop, aboard_is() ? &(AwsSettings){.region = backend->region} : &users, error);
}

void sagemaker_heed_denial(const SageMaker *sagemaker, const AwsReply *reply)
{
    if (reply->verdict == AWS_DENIED)
        jobs_on_fatal(sagemaker->setup.jobs, ERROR_MISTAKE, reply->trouble);
}

bool sagemaker_check_prices(const SageMaker *sagemaker)
{
    g_autoptr(GError) unpriced = NULL;
    if (!sagemaker->setup.spec->budget.cost || !catalog_is_read(sagemaker->catalog) ||
        catalog_check_prices(sagemaker->catalog, &unpriced))
        return true;
    g_prefix_error(&unpriced, "the cost budget cannot be kept: ");
    jobs_on_fatal(sagemaker->setup.jobs, ERROR_MISTAKE, unpriced->message);
    return false;
}

static void sagemaker_look(Engine *engine, bool needs_census G_GNUC_UNUSED)
{
    SageMaker *sagemaker = (SageMaker *)engine;
    if (sagemaker->setup.only_cleans && !sagemaker->has_recalled)
        census_recall(sagemaker);
    else
        census_take(sagemaker);
}

/* SageMaker's own grace is fixed, so the job's script keeps besom's. */
static void sagemaker_cancel(Engine *engine, Job *job, double grace_s G_GNUC_UNUSED)
{
    Training *training = training_of((SageMaker *)engine, job->name);
    training->must_stop = true;
    training_tend(training);
}

/* Only an earlier tuner's job comes here: one that has ended, was never made, or is too new to be
 * listed. */
static void sagemaker_missing(Engine *engine, Job *job)
{
    Training *training = training_of((SageMaker *)engine, job->name);
    training_attach(training, job);
    training->phase = MAX(training->phase, PHASE_LIVE);
    training->must_stop = !training->has_listed_end;
    training->is_stale = true;
    training_tend(training);
}

static void sagemaker_release(Engine *engine, Job *job)
{
    Training *training = job->handle;
    if (!training)
        return;
    g_autofree char *script = submit_script_uri(training, REQUEST_SCRIPT_NAME);
    if (training->phase == PHASE_ENDED)
        uploads_discard(((SageMaker *)engine)->uploads, script);
    aws_cancel(&training->sending);
    g_clear_pointer(&training->tail, tail_free);
    training->job = NULL;
    training_settle(training);
}

/* Asking again would not help someone who may not delete, or whose bucket is not there. */
static void uploads_removed_cb(void *data, const AwsReply *reply)
{
    SageMaker *sagemaker = data;
    const EngineSetup *setup = &sagemaker->setup;
    bool is_in_vain = reply->verdict == AWS_DENIED || reply->verdict == AWS_REFUSED;
    g_autofree char *uri = request_uri(setup->spec, setup->prefix, UPLOADS_FOLDER);
    g_autofree char *remark =
        g_strdup_printf("%s is left for you to delete: %s", uri, is_in_vain ? reply->trouble : "");
    if (is_in_vain && (sagemaker->has_taken || setup->only_cleans))
        jobs_remark(setup->jobs, remark);
    jobs_on_closed(setup->jobs, is_in_vain ? NULL : reply->trouble);
}

static void closing_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    SageMaker *sagemaker = data;
    sagemaker->is_closing = g_hash_table_size(sagemaker->trainings) > 0;
    if (sagemaker->is_closing)
        census_take(sagemaker);
    else
        uploads_remove(sagemaker->uploads, uploads_removed_cb, sagemaker);
}

static void sagemaker_close(Engine *engine)
{
    timer_set(((SageMaker *)engine)->closing, 0);
}

void sagemaker_on_census(SageMaker *sagemaker, const AwsReply *reply)
{
    Jobs *jobs = sagemaker->setup.jobs;
    sagemaker_heed_denial(sagemaker, reply);
    if ((reply->verdict == AWS_LOGGED_OUT || reply->verdict == AWS_REFUSED) &&
        jobs_are_untouched(jobs))
        jobs_on_fatal(jobs, ERROR_FAILED, reply->trouble);
    if (reply->verdict == AWS_OK)
        catalog_on_logged_in(sagemaker->catalog);
    /* Jobs that were adopted are billed too, even if no other is ever sent. */
    if (reply->verdict == AWS_OK && !jobs_are_winding_up(jobs))
        sagemaker_check_prices(sagemaker);
    if (!sagemaker->is_closing) {
        jobs_on_looked(jobs, true, reply->trouble);
    } else if (reply->trouble) {
        sagemaker->is_closing = false;
        jobs_on_closed(jobs, reply->trouble);
    } else {
        timer_set(sagemaker->closing, clock_steady_s() + CLOSING_PAUSE_S);
    }
}

static void sagemaker_free(Engine *engine)
{
    SageMaker *sagemaker = (SageMaker *)engine;
    g_hash_table_unref(sagemaker->trainings);
    aws_cancel(&sagemaker->recalling);
    pages_cancel(&sagemaker->census);
    uploads_free(sagemaker->uploads);
    bill_free(sagemaker->bill);
    account_free(sagemaker->account);
    catalog_free(sagemaker->catalog);
    aws_free(sagemaker->aws);
    event_free(sagemaker->closing);
    g_free(sagemaker->shunned_s);
    g_free(sagemaker);
}

static void catalog_read_cb(void *sagemaker)
{
    jobs_expect_room(((SageMaker *)sagemaker)->setup.jobs);
}

Engine *sagemaker_engine_new(const EngineSetup *setup, GError **error)
{
    Aws *aws = sagemaker_connect(setup->spec, setup->loop, error);
    Uploads *uploads = aws ? uploads_new(setup, aws, error) : NULL;
    if (!uploads) {
        g_clear_pointer(&aws, aws_free);
        return NULL;
    }
    guint n_types = g_strv_length(setup->spec->backend.instance_types);
    SageMaker *sagemaker = g_new(SageMaker, 1);
    *sagemaker = (SageMaker){
        .engine = {sagemaker_look, submit_job, sagemaker_cancel, sagemaker_missing,
                   sagemaker_release, sagemaker_close, sagemaker_free, SUBMITS_MAX, LOOK_S_MIN,
                   LOOK_S_MAX, .settle_s = SETTLE_S},
        .setup = *setup,
        .n_types = n_types,
        .aws = aws,
        .catalog = catalog_new(setup->spec, aws, catalog_read_cb, sagemaker),
        .account = account_new(setup, aws),
        .bill = bill_open(setup->spec, setup->folder),
        .fare = fare_read(setup->folder),
        .uploads = uploads,
        .tails = {&sagemaker->setup, aws, 0},
        .trainings =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)training_free),
        .closing = evtimer_new(setup->loop, closing_cb, sagemaker),
        .shunned_s = g_new0(double, n_types),
    };
    return &sagemaker->engine;
}
