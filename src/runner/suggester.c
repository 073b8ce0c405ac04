#include "runner/suggester.h"

#include "lessons/lessons.h"
#include "runner/sideline.h"
#include "spec/conditions.h"

#include <stdatomic.h>

typedef enum { JOB_SUGGEST, JOB_RECALL, JOB_QUEUE, JOB_OBSERVE, JOB_RESIZE } JobKind;

typedef struct {
    JobKind kind;
    guint number;
    void *data; /* a point, a PointResult or a Fit */
} Job;

/* A copy of what the filter reads, which the loop would otherwise change under it. */
typedef struct {
    Sizing sizing;
    Machine machine;
} Fit;

struct Suggester {
    const Spec *spec;
    SuggestionReady *ready;
    void *data;
    Sideline *thread; /* NULL when every job is done at once */
    /* Until the first suggestion is asked for, the thread is left idle: waking it for each trial
     * that `resume` recalls would cost more than the work. */
    bool is_threaded;
    atomic_bool is_closing;
    atomic_uint n_queued;

    /* The thread's own. It hands `point` over by setting `is_found`. */
    Searcher *searcher;
    Fit fit;
    double *point;
    atomic_bool is_found;
    _Atomic double skipped;
};

static void adopt_fit(Suggester *suggester, const Fit *fit)
{
    suggester->fit = *fit;
    Sizing *sizing = &suggester->fit.sizing;
    sizing->offer.machine = sizing->best.machine = &suggester->fit.machine;
}

static void do_job(Suggester *suggester, const Job *job)
{
    const PointResult *result = job->data;
    switch (job->kind) {
    case JOB_SUGGEST:
        suggester->is_found = searcher_suggest(suggester->searcher, job->number, suggester->point);
        suggester->skipped = searcher_skipped(suggester->searcher);
        break;
    case JOB_RECALL:
        searcher_add(suggester->searcher, job->number, job->data);
        break;
    case JOB_QUEUE:
        searcher_add_queued(suggester->searcher, job->number, job->data);
        break;
    case JOB_OBSERVE:
        searcher_observe(suggester->searcher, result->point,
                         result->is_scored ? result->scores : NULL);
        break;
    case JOB_RESIZE:
        adopt_fit(suggester, job->data);
        break;
    }
}

static void work(void *queued, void *data)
{
    Suggester *suggester = data;
    g_autofree Job *job = queued;
    if (!suggester->is_closing)
        do_job(suggester, job);
    if (job->kind == JOB_SUGGEST)
        sideline_wake(suggester->thread);
    g_free(job->data);
    if (--suggester->n_queued == 0 && !suggester->is_closing)
        searcher_prepare(suggester->searcher);
}

static void answer(void *data)
{
    const Suggester *suggester = data;
    suggester->ready(suggester->data, suggester->is_found ? suggester->point : NULL);
}

static void submit(Suggester *suggester, JobKind kind, guint number, const void *data, size_t size)
{
    Job job = {kind, number, (void *)data};
    if (!suggester->is_threaded) {
        do_job(suggester, &job);
        return;
    }
    job.data = g_memdup2(data, size);
    suggester->n_queued++;
    sideline_push(suggester->thread, g_memdup2(&job, sizeof job));
}

void suggester_suggest(Suggester *suggester, guint number)
{
    suggester->is_threaded = suggester->thread;
    submit(suggester, JOB_SUGGEST, number, NULL, 0);
    if (!suggester->is_threaded)
        answer(suggester);
}

void suggester_recall(Suggester *suggester, guint number, const TrialRecord *record)
{
    submit(suggester, record->is_queued ? JOB_QUEUE : JOB_RECALL, number, record->point,
           suggester->spec->space.n_params * sizeof(double));
}

void suggester_observe(Suggester *suggester, const PointResult *result)
{
    submit(suggester, JOB_OBSERVE, 0, result, sizeof *result);
}

void suggester_resize(Suggester *suggester, const Sizing *sizing)
{
    Fit fit = {*sizing, *sizing->offer.machine};
    submit(suggester, JOB_RESIZE, 0, &fit, sizeof fit);
}

double suggester_skipped(const Suggester *suggester)
{
    return suggester->skipped;
}

Suggester *suggester_new(const Sizing *sizing, const GPtrArray *lessons, struct event_base *loop,
                         SuggestionReady *ready, void *data, GError **error)
{
    const Spec *spec = sizing->spec;
    Suggester *suggester = g_new(Suggester, 1);
    *suggester = (Suggester){
        .spec = spec,
        .ready = ready,
        .data = data,
        .searcher = searcher_new(spec),
        .point = g_new0(double, spec->space.n_params + 1),
    };
    suggester_resize(suggester, sizing);
    sizing_filter(&suggester->fit.sizing, suggester->searcher);
    lessons_teach(lessons, suggester->searcher);

    /* Even a plain searcher can take a while to find a point that rules allow. */
    if (!search_learns(spec) && !conditions_exist(spec) && !spec_resources(spec)->varies)
        return suggester;
    suggester->thread = sideline_new(loop, work, answer, suggester, error);
    if (!suggester->thread)
        g_clear_pointer(&suggester, suggester_free);
    return suggester;
}

void suggester_free(Suggester *suggester)
{
    if (!suggester)
        return;
    suggester->is_closing = true;
    sideline_free(suggester->thread);
    searcher_free(suggester->searcher);
    g_free(suggester->point);
    g_free(suggester);
}
