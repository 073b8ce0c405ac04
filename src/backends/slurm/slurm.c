/* Submits and cancels jobs, and brings them into line with each listing. */
#include "backends/slurm/slurm.h"

#include "backends/remote/remote.h"
#include "backends/slurm/commands.h"
#include "backends/slurm/request.h"
#include "backends/slurm/state.h"
#include "base/clock.h"

#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SUBMITS_MAX = 4 };
/* Most looks are answered at once, since queue.c sets the pace of the real ones. */
static const double LOOK_S = 0.02, LOOK_S_IDLE = 0.04;
static const double SETTLE_S = 5;
static const double SCHEDULING_S = 1; /* until a new job has started, or has a reason not to */

static Batch *batch_of(Slurm *slurm, Job *job)
{
    if (job->handle || !job->launch.folder)
        return job->handle;
    Batch *batch = job->handle = g_new(Batch, 1);
    *batch = (Batch){slurm, job, .has_spool = job->launch.is_adopted};
    spool_init(&batch->spool, &job->launch);
    g_hash_table_insert(slurm->batches, job->name, batch);
    if (job->launch.is_adopted)
        follow_begin(batch);
    return batch;
}

static void submitted_cb(void *data, const ErrandResult *result)
{
    Batch *batch = data;
    Slurm *slurm = batch->slurm;
    Reply reply = verdict_on_submit(result);
    g_autofree char *reason = reply.reason;
    batch->sbatch = NULL;
    batch->answered_s = clock_steady_s();
    batch->id = reply.id ? reply.id : batch->id;
    slurm->has_accepted |= reply.kind == ANSWER_ACCEPTED;
    if (reply.kind == ANSWER_ACCEPTED || reply.kind == ANSWER_UNSURE) {
        follow_begin(batch);
        queue_expect_news(slurm->queue, SCHEDULING_S);
    }
    if (reply.is_unfamiliar && !slurm->has_accepted) {
        g_autofree char *message =
            g_strdup_printf("backend: %s. Check `partition`, `account` and `options`", reason);
        jobs_on_fatal(slurm->setup.jobs, ERROR_MISTAKE, message);
    }
    job_on_answer(batch->job, reply.kind, reason);
}

static void slurm_submit(Engine *engine, Job *job)
{
    Slurm *slurm = (Slurm *)engine;
    const EngineSetup *setup = &slurm->setup;
    Batch *batch = batch_of(slurm, job);
    g_autoptr(GError) error = NULL;
    g_auto(Request) request = {0};
    g_autofree char *messages = spool_messages_path(&batch->spool);
    if (!request_make(&request, job, setup, slurm->partition, messages, &error)) {
        job_on_answer(job, ANSWER_NEVER, error->message);
        return;
    }
    /* Only once, since a second ticket would let the command run twice. */
    if (!batch->has_spool &&
        !spool_create(&batch->spool, job, setup->spec, request.variables, &error)) {
        spool_remove(&batch->spool);
        job_on_answer(job, ANSWER_LATER, error->message);
        return;
    }
    batch->has_spool = true;
    g_autofree char *script = spool_batch_script(&batch->spool, setup->spec, request.shuns_gpus);
    batch->sbatch =
        commands_run(setup->loop, (const char *const *)request.argv, script, submitted_cb, batch);
}

static bool may_be_cancelled(const Row *row)
{
    return row->is_leader && !row_has_ended(row) && !row_is(row, "COMPLETING");
}

/* For a job that has claimed its ticket, perhaps since the listing. */
static bool is_running(const Row *rows, guint64 id)
{
    for (const Row *row = rows; row; row = row->next)
        if (row->id == id && row_is(row, "SUSPENDED"))
            return false;
    return id != 0;
}

static void slurm_cancel(Engine *engine, Job *job, double grace_s)
{
    Slurm *slurm = (Slurm *)engine;
    Batch *batch = batch_of(slurm, job);
    const Row *rows = rows_of(slurm, job);
    guint64 running = 0;
    if (batch) {
        batch->turned_s = clock_steady_s();
        batch->is_revoked = batch->is_revoked || spool_revoke(&batch->spool);
        spool_read_status(&batch->spool);
        follow_begin(batch);
        running = is_running(rows, batch->spool.claimer) ? batch->spool.claimer : 0;
    } else if (rows && !rows->next && row_is(rows, "RUNNING")) {
        running = rows->id;
    }
    if (running)
        signals_send(slurm->signals, grace_s > 0 ? SIGNAL_TERM : SIGNAL_KILL, running);
    if (batch && batch->id && batch->id != running)
        signals_send(slurm->signals, SIGNAL_CANCEL, batch->id);
    for (const Row *row = rows; row; row = row->next)
        if (may_be_cancelled(row) && row->id != running)
            signals_send(slurm->signals, SIGNAL_CANCEL, row->id);
}

/* A second job for the same attempt, or the same one requeued by an administrator, would wait its
 * turn only to find the ticket gone. */
static void cancel_copies(const Batch *batch, const Row *rows)
{
    if (!batch->spool.claimer && !batch->is_revoked)
        return;
    bool is_spent = batch->is_finishing && batch->turned_s < queue_listed_s(batch->slurm->queue);
    for (const Row *row = rows; row; row = row->next)
        if (may_be_cancelled(row) &&
            (row->id != batch->spool.claimer || (is_spent && row_is_pending(row))))
            signals_send(batch->slurm->signals, SIGNAL_CANCEL, row->id);
}

static void explain_wait(Batch *batch, const Row *rows)
{
    const Row *shown = NULL;
    for (const Row *row = rows; row; row = row->next) {
        if (row_is_pending(row) && verdict_is_hopeless(row)) {
            g_autofree char *reason = verdict_explain_wait(row);
            job_on_hopeless(batch->job, reason);
            return;
        }
        if (row->is_leader && (row_is_pending(row) || row_is(row, "CONFIGURING")))
            shown = row;
    }
    g_autofree char *reason = shown ? verdict_explain_wait(shown) : NULL;
    if (reason)
        job_on_pending(batch->job, reason);
}

static bool have_ended(const Row *rows)
{
    for (const Row *row = rows; row; row = row->next)
        if (!row_has_ended(row))
            return false;
    return true;
}

/* squeue leaves out a cluster of a federation that does not answer, and says nothing. Of a job that
 * runs there, it then shows only the copy that was revoked here. */
static bool is_out_of_sight(const Row *rows)
{
    for (const Row *row = rows; row; row = row->next)
        if (row_is(row, "REVOKED") && row->is_leader && !row->has_siblings)
            return true;
    return false;
}

/* A job that has ended looks the same for a while, so a tuner heeds only those that it waits for.
 */
static bool may_run_unseen(const Slurm *slurm, const char *name, const Row *rows)
{
    const Batch *known = g_hash_table_lookup(slurm->batches, name);
    return is_out_of_sight(rows) && !(known && known->is_finishing) &&
           (slurm->setup.only_cleans || jobs_is_tracked(slurm->setup.jobs, name));
}

/* The longer a job has been starting or finishing, the longer it may yet take. */
static double time_to_news_s(const Batch *batch)
{
    if (batch->is_finishing || batch->job->is_cancelled)
        return clock_steady_s() - batch->turned_s;
    return batch->spool.claimer ? INFINITY
                                : fmax(SCHEDULING_S, clock_steady_s() - batch->answered_s);
}

/* Slurm goes on listing a job for minutes after its end. Such a one is no stray, and if it is being
 * adopted, slurm_missing comes for it. */
static void take_rows(void *name, void *first, void *data)
{
    Slurm *slurm = data;
    const Row *rows = first;
    bool is_known = g_hash_table_contains(slurm->batches, name);
    bool is_over = have_ended(rows) && !may_run_unseen(slurm, name, rows);
    Job *job = is_known || !is_over ? jobs_sight(slurm->setup.jobs, name) : NULL;
    Batch *batch = job ? batch_of(slurm, job) : NULL;
    if (!is_over)
        queue_expect_news(slurm->queue, batch ? time_to_news_s(batch) : SCHEDULING_S);
    if (!batch || batch->is_over || batch->sbatch ||
        batch->answered_s > queue_listed_s(slurm->queue))
        return;
    slurm->has_accepted = true;
    if (is_over) {
        follow_to_end(batch);
        return;
    }
    cancel_copies(batch, rows);
    if (!batch->spool.claimer && !job->is_cancelled)
        explain_wait(batch, rows);
}

/* For one that is over by its status, slurm_missing does not come. */
static void end_if_forgotten(void *name G_GNUC_UNUSED, void *value, void *data)
{
    Batch *batch = value;
    const Slurm *slurm = data;
    if (batch->is_finishing && batch->turned_s < queue_listed_s(slurm->queue) &&
        !rows_of(slurm, batch->job))
        follow_to_end(batch);
}

static void listed_cb(void *data, const char *trouble)
{
    Slurm *slurm = data;
    if (!trouble) {
        g_hash_table_foreach(queue_rows(slurm->queue), take_rows, slurm);
        g_hash_table_foreach(slurm->batches, end_if_forgotten, slurm);
    }
    jobs_on_looked(slurm->setup.jobs, true, trouble);
}

static void surveyed_cb(void *data, const ErrandResult *result)
{
    Slurm *slurm = data;
    slurm->sinfo = NULL;
    if (result->trouble) {
        jobs_on_looked(slurm->setup.jobs, false, result->trouble);
        return;
    }
    slurm->partition = partition_parse(result->out, &slurm->setup.spec->backend);
    queue_ask(slurm->queue);
}

static void slurm_look(Engine *engine, bool needs_census)
{
    Slurm *slurm = (Slurm *)engine;
    if (!slurm->partition && !slurm->setup.only_cleans)
        slurm->sinfo = commands_run(slurm->setup.loop, PARTITION_QUERY, NULL, surveyed_cb, slurm);
    else if (needs_census || queue_is_due(slurm->queue))
        queue_ask(slurm->queue);
    else
        jobs_on_looked(slurm->setup.jobs, false, NULL);
}

static void slurm_missing(Engine *engine, Job *job)
{
    Batch *batch = batch_of((Slurm *)engine, job);
    if (batch)
        follow_to_end(batch);
    else
        job_on_ended(job, (Outcome){.kind = OUTCOME_STOPPED});
}

/* The files stay while a job may still write to them, for the tuner that adopts it. */
static void slurm_release(Engine *engine, Job *job)
{
    Slurm *slurm = (Slurm *)engine;
    Batch *batch = job->handle;
    if (!batch)
        return;
    errand_cancel(batch->sbatch);
    follow_stop(batch);
    if (batch->has_ended || batch->is_revoked || spool_revoke(&batch->spool))
        spool_remove(&batch->spool);
    g_hash_table_remove(slurm->batches, job->name);
    spool_clear(&batch->spool);
    g_free(batch);
}

static void slurm_close(Engine *engine)
{
    jobs_on_closed(((Slurm *)engine)->setup.jobs, NULL);
}

static void slurm_free(Engine *engine)
{
    Slurm *slurm = (Slurm *)engine;
    errand_cancel(slurm->sinfo);
    partition_free(slurm->partition);
    signals_free(slurm->signals);
    queue_free(slurm->queue);
    g_hash_table_unref(slurm->batches);
    event_free(slurm->tick);
    g_free(slurm);
}

/* Another user's jobs would look gone, and be run a second time. */
static bool check_owner(const EngineSetup *setup, GError **error)
{
    g_autofree char *path = g_build_filename(setup->folder, REMOTE_MARK_NAME, NULL);
    struct stat mark;
    return stat(path, &mark) != 0 || mark.st_uid == geteuid() ||
           fail(error, ERROR_FAILED,
                "user %u may still have jobs of it; have them run `besom clean` first",
                mark.st_uid);
}

Engine *slurm_engine_new(const EngineSetup *setup, GError **error)
{
    if (!commands_check(error) || !check_owner(setup, error))
        return NULL;
    Slurm *slurm = g_new(Slurm, 1);
    *slurm = (Slurm){
        .engine = {slurm_look, slurm_submit, slurm_cancel, slurm_missing, slurm_release,
                   slurm_close, slurm_free, SUBMITS_MAX, LOOK_S, LOOK_S_IDLE, .settle_s = SETTLE_S},
        .setup = *setup,
        .queue = queue_new(setup->loop, setup->prefix, listed_cb, slurm),
        .batches = g_hash_table_new(g_str_hash, g_str_equal),
        .tick = evtimer_new(setup->loop, follow_tick_cb, slurm),
    };
    slurm->signals = signals_new(setup, slurm->queue);
    return &slurm->engine;
}
