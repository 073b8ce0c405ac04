/* Reads the jobs' files, from the claim to the end. No file system tells of another machine's
 * writes, so they are visited in turn, at a bounded rate. */
#include "backends/slurm/state.h"

#include "base/text.h"
#include "base/timer.h"

enum { VISITS_A_TICK = 50 };
static const double TICK_S = 0.05;
/* A job is left alone for this share of the time for which it has been silent. */
static const double SILENCE_SHARE = 0.05, VISIT_PAUSE_S_MAX = 2;
/* How long files may lag when more is known to be coming, and when it only might be. */
static const double LAG_S_MAX = 70, LAG_S_USUAL = 2;
static const double COMPLETION_S = 0.02; /* from a script's end until Slurm shows it */

void follow_begin(Batch *batch)
{
    Slurm *slurm = batch->slurm;
    batch->news_s = batch->visit_due_s = clock_steady_s();
    if (!batch->link.data) {
        batch->link.data = batch;
        g_queue_push_tail_link(&slurm->followed, &batch->link);
    }
    if (!evtimer_pending(slurm->tick, NULL))
        timer_set(slurm->tick, 0);
}

void follow_stop(Batch *batch)
{
    if (batch->link.data)
        g_queue_unlink(&batch->slurm->followed, &batch->link);
    batch->link.data = NULL;
}

static void end(Batch *batch, Outcome outcome)
{
    batch->has_ended = true;
    follow_stop(batch);
    job_on_ended(batch->job, outcome);
}

static void end_unstarted(Batch *batch, const Row *rows)
{
    Outcome outcome = {batch->job->launch.is_adopted ? OUTCOME_PREEMPTED : OUTCOME_LOST,
                       .detail = "its job was gone before the command had started"};
    g_autofree char *detail = NULL;
    /* Slurm still lists a job that an earlier broker ended and tidied up after. */
    bool was_tidied =
        batch->job->launch.is_adopted && !g_file_test(batch->spool.folder, G_FILE_TEST_EXISTS);
    if (was_tidied) {
        outcome.detail = "interrupted";
    } else if (rows && !verdict_of_state(rows, rows->id, &outcome)) {
        g_autofree char *text = g_strdup_printf(
            "job %" G_GUINT64_FORMAT " ended on node %s before the command had started (%s). Check "
            "that the node sees %s, or set BESOM_HOME to a folder that all nodes share",
            rows->id, rows->nodes, rows->reason, batch->slurm->setup.folder);
        detail = text_printable(text);
        /* When others have run, the fault is that node's. */
        outcome = (Outcome){batch->slurm->has_run ? OUTCOME_LOST : OUTCOME_UNFIT, .detail = detail};
    }
    end(batch, outcome);
}

static void end_if_read(Batch *batch, double now_s)
{
    const Spool *spool = &batch->spool;
    const Row *rows = rows_of(batch->slurm, batch->job);
    Outcome ignored;
    bool is_whole = spool->has_status ? spool->read_size >= spool->final_size
                                      : batch->is_revoked || batch->job->is_cancelled ||
                                            verdict_of_state(rows, spool->claimer, &ignored);
    bool is_more_coming = spool->has_status ||
                          verdict_expects_status(rows, spool->claimer ? spool->claimer : batch->id);
    if (!is_whole && now_s < batch->turned_s + (is_more_coming ? LAG_S_MAX : LAG_S_USUAL))
        return;
    if (spool->claimer)
        end(batch, verdict_on_end(rows, spool->claimer, spool));
    else
        end_unstarted(batch, rows);
}

/* True if more output is waiting. */
static bool visit(Batch *batch, double now_s)
{
    Spool *spool = &batch->spool, before = *spool;
    spool_read_status(spool);
    if (spool->claimer && !batch->has_begun) {
        batch->has_begun = batch->slurm->has_run = true;
        jobs_sight(batch->slurm->setup.jobs, batch->job->name);
        job_on_placed(batch->job, spool->node);
        job_on_running(batch->job);
    }
    if (spool->has_status && !batch->is_finishing && !batch->is_over) {
        batch->is_finishing = true;
        batch->turned_s = now_s;
        queue_expect_news(batch->slurm->queue, COMPLETION_S);
        if (!batch->job->is_cancelled)
            job_on_over(batch->job); /* so that a stop which comes too late spoils no result */
    }
    bool has_more = spool->claimer && spool_read_output(spool, batch->job);
    if (spool->claimer != before.claimer || spool->read_size != before.read_size)
        batch->news_s = now_s;
    batch->visit_due_s = now_s + fmin(SILENCE_SHARE * (now_s - batch->news_s), VISIT_PAUSE_S_MAX);
    if (batch->is_over && !has_more)
        end_if_read(batch, now_s);
    return has_more;
}

void follow_to_end(Batch *batch)
{
    if (batch->is_over)
        return;
    batch->is_over = true;
    batch->is_revoked = batch->is_revoked || spool_revoke(&batch->spool);
    batch->turned_s = clock_steady_s();
    job_on_over(batch->job);
    follow_begin(batch);
    visit(batch, clock_steady_s());
}

void follow_tick_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    Slurm *slurm = data;
    double now_s = clock_steady_s();
    bool has_more = false;
    guint n_visits = 0;
    for (guint left = slurm->followed.length; left > 0 && n_visits < VISITS_A_TICK; left--) {
        GList *link = g_queue_pop_head_link(&slurm->followed);
        g_queue_push_tail_link(&slurm->followed, link);
        Batch *batch = link->data;
        if (now_s < batch->visit_due_s)
            continue;
        n_visits++;
        has_more |= visit(batch, now_s);
    }
    timer_set(slurm->tick, slurm->followed.length == 0 ? INFINITY : has_more ? 0 : now_s + TICK_S);
}
