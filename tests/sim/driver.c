/* A driver for the made-up engine. Its requests are slow, throttled, refused and lost, and it says
 * things again and again, as far as remote/engine.h lets it. */
#include "service.h"

#include "backends/remote/engine.h"
#include "loop.h"

#include <string.h>

static const double SETTLE_S = 2, LOOK_S_MIN = 1, LOOK_S_MAX = 4;

typedef struct {
    Engine engine;
    World *world;
    Jobs *jobs;
    double look_began_s;
    bool is_census;
} Driver;

/* A Job's handle. */
typedef struct {
    Driver *driver;
    Job *job;
    guint n_read;
    AnswerKind answer;
} Handle;

static double trip_s(World *world)
{
    return up_to(world, world->weather.engine.trip_s);
}

static bool is_lost(World *world)
{
    return service_is_down(world) || happens(world, world->weather.engine.loss_odds);
}

static Handle *handle_of(Engine *engine, Job *job)
{
    if (!job->handle)
        job->handle = g_memdup2(&(Handle){(Driver *)engine, job, .n_read = 0}, sizeof(Handle));
    return job->handle;
}

/* Each line comes in two pieces, cut anywhere. */
static void read_output(Handle *handle, const Life *life, double until_s)
{
    World *world = handle->driver->world;
    while (handle->n_read < life_count_steps(world, life, until_s)) {
        handle->n_read++;
        bool diverges = life->fate == FATE_DIVERGES && 2 * handle->n_read > training_steps(world);
        char line[64];
        int size = g_snprintf(line, sizeof line, "step=%u loss=%.17g\n", handle->n_read,
                              diverges ? NAN : life->score);
        int cut = g_rand_int_range(world->luck, 0, size);
        job_on_output(handle->job, line, cut);
        job_on_output(handle->job, line + cut, size - cut);
    }
}

static void tell_of(Driver *driver, Job *job, const Life *life)
{
    World *world = driver->world;
    Handle *handle = handle_of(&driver->engine, job);
    if (world->now_s >= life->released_s) {
        job_on_over(job);
        read_output(handle, life, INFINITY);
        job_on_ended(job, life_outcome(world, life));
    } else if (life->is_hopeless) {
        job_on_hopeless(job, "no node is that large");
    } else if (fmin(world->now_s, life->exited_s) < life->started_s) {
        job_on_pending(job, "it is in the queue");
    } else {
        job_on_placed(job, "node");
        job_on_running(job);
        read_output(handle, life, world->now_s - trip_s(world));
    }
}

/* An engine keeps listing a job that has ended, until its driver removes it. */
static void looked(void *data)
{
    Driver *driver = data;
    World *world = driver->world;
    if (is_lost(world)) {
        jobs_on_looked(driver->jobs, false, "the engine does not answer");
        return;
    }
    if (world->spec->budget.cost) {
        Statement statement = service_state(world);
        jobs_on_statement(driver->jobs, &statement);
    }
    for (guint i = world->listed->len; i-- > 0;) {
        const Life *life = world->listed->pdata[i];
        if (life_is_forgotten(world, life)) {
            g_ptr_array_remove_index(world->listed, i);
            continue;
        }
        bool is_shown = life->listed_s <= driver->look_began_s &&
                        (driver->is_census || !one_in(world->luck, 4));
        Job *job = is_shown ? jobs_sight(driver->jobs, life->name) : NULL;
        if (job)
            tell_of(driver, job, life);
    }
    jobs_on_looked(driver->jobs, driver->is_census, NULL);
}

static void look(Engine *engine, bool needs_census)
{
    Driver *driver = (Driver *)engine;
    driver->look_began_s = driver->world->now_s;
    driver->is_census = needs_census || !one_in(driver->world->luck, 3);
    loop_later(driver, trip_s(driver->world), looked, driver);
}

static void answered(void *data)
{
    static const char *const reasons[] = {[ANSWER_UNSURE] = "the reply was lost",
                                          [ANSWER_LATER] = "a quota or a rate refuses it",
                                          [ANSWER_NEVER] = "no node is that large"};
    const Handle *handle = data;
    job_on_answer(handle->job, handle->answer, reasons[handle->answer]);
}

static AnswerKind ask(World *world, const Job *job, const Process *process)
{
    const EngineWeather *weather = &world->weather.engine;
    bool is_unheard = is_lost(world);
    if (is_unheard || service_find(world, job->name))
        return is_unheard ? ANSWER_UNSURE : ANSWER_ACCEPTED;
    if (happens(world, weather->throttle_odds) || service_count_live(world) >= weather->quota)
        return ANSWER_LATER;
    if (service_is_hopeless(world, process) && one_in(world->luck, 2))
        return ANSWER_NEVER;
    bool is_unanswered = is_lost(world);
    service_create(world, job->name, process, is_unanswered ? up_to(world, SETTLE_S) : 0);
    return is_unanswered ? ANSWER_UNSURE : ANSWER_ACCEPTED;
}

static void submit(Engine *engine, Job *job)
{
    World *world = ((Driver *)engine)->world;
    Handle *handle = handle_of(engine, job);
    if (world->weather.engine.counts_quota && !service_find(world, job->name) &&
        service_count_live(world) >= world->weather.engine.quota) {
        job_on_answer(job, ANSWER_HELD, "the quota is used up");
        return;
    }
    handle->answer = ask(world, job, process_of(world, job->launch.trial));
    loop_later(handle, trip_s(world), answered, handle);
}

static void cancel(Engine *engine, Job *job, double grace_s)
{
    World *world = ((Driver *)engine)->world;
    Life *life = service_find(world, job->name);
    if (life && !is_lost(world))
        service_cancel(world, life, grace_s);
}

static void missing(Engine *engine G_GNUC_UNUSED, Job *job)
{
    job_on_ended(job, (Outcome){OUTCOME_LOST, .detail = "the engine has no such job"});
}

static void release(Engine *engine, Job *job)
{
    World *world = ((Driver *)engine)->world;
    Life *life = service_find(world, job->name);
    if (life && world->now_s >= life->released_s)
        life->fate = FATE_VANISHES;
    if (job->handle)
        loop_drop(job->handle);
    g_free(job->handle);
}

static void close_down(Engine *engine)
{
    const Driver *driver = (Driver *)engine;
    jobs_on_closed(driver->jobs, is_lost(driver->world) ? "the engine does not answer" : NULL);
}

static void free_driver(Engine *engine)
{
    loop_drop(engine);
    g_free(engine);
}

Engine *driver_new(World *world, Jobs *jobs)
{
    Driver driver = {{look, submit, cancel, missing, release, close_down, free_driver,
                      .submits_max = 3, LOOK_S_MIN, LOOK_S_MAX, SETTLE_S, NULL},
                     world,
                     .jobs = jobs};
    return g_memdup2(&driver, sizeof driver);
}
