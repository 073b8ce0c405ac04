/* Joins the core to the real remote/jobs.c, as the tuner's remote back end and its broker do. */
#include "world.h"

#include "backends/remote/jobs.h"
#include "loop.h"
#include "trial/log.h"

#include <errno.h>

static const double ORPHAN_GRACE_S = 1;

/* For what is linked in place of the real thing. */
static World *current;

static void tell(World *world, Event event)
{
    if (!world->is_orphaned)
        world_tell(world, event);
}

static void started_cb(void *data, guint trial, pid_t root G_GNUC_UNUSED)
{
    World *world = data;
    Process *process = process_of(world, trial);
    if (!process->has_started)
        process->started_s = world->now_s;
    process->has_started = true;
    tell(world, (Event){EVENT_STARTED, .trial = trial});
}

static void placed_cb(void *world, guint trial, const char *host)
{
    tell(world, (Event){EVENT_PLACED, trial, .text = host});
}

static void reported_cb(void *world, guint trial, const Report *report)
{
    tell(world, (Event){EVENT_REPORTED, trial, .report = report});
}

static void ended_cb(void *data, guint trial, const Outcome *outcome)
{
    World *world = data;
    service_check_end(world, process_of(world, trial), outcome);
    if (!world->is_orphaned)
        world_end_attempt(world, trial, *outcome);
}

static void waiting_cb(void *data, guint trial, const char *reason)
{
    World *world = data;
    if (!trial)
        world->is_out_of_reach = reason;
    tell(world, (Event){EVENT_PENDING, trial, .text = reason});
}

static void remarked_cb(void *data G_GNUC_UNUSED, const char *text)
{
    promise(NEVER_SILENT, *text);
}

static void failed_cb(void *world, ErrorCode code, const char *reason)
{
    tell(world, (Event){code == ERROR_CAPACITY ? EVENT_UNSERVABLE : EVENT_BROKEN, .text = reason});
}

static void stated_cb(void *world, const Statement *statement)
{
    tell(world, (Event){EVENT_STATED, .statement = statement});
}

static void closed_cb(void *data)
{
    ((World *)data)->is_closed = true;
}

/* The broker is another process, so it hears of things only after the call that led to them. */
static void deliver(void *data)
{
    World *world = data;
    g_autoptr(GList) trials = g_hash_table_get_keys(world->processes);
    for (const GList *at = trials; at; at = at->next) {
        Process *process = g_hash_table_lookup(world->processes, at->data);
        if (!process)
            continue;
        guint trial = process->trial;
        bool is_halted = process->has_new_halt;
        Halt halt = process->halt;
        process->has_new_halt = false;
        if (!process->is_sent && !process->is_stored && is_halted) {
            world_end_attempt(world, trial, (Outcome){.kind = OUTCOME_PUT_BACK});
            continue;
        }
        if (!process->is_sent && process->is_stored) {
            process->is_sent = true;
            process->sent_s = world->now_s;
            jobs_start(world->jobs,
                       &(Launch){trial, process->attempt, (char *[]){"train", NULL},
                                 (char *[]){NULL}, "/dev/null/trial", .needs = process->needs,
                                 .is_adopted = process->is_adopted});
        }
        if (is_halted)
            jobs_stop(world->jobs, trial, halt);
    }
    jobs_begin(world->jobs);
}

void broker_on_news(World *world)
{
    loop_drop(&world->jobs);
    loop_later(&world->jobs, 0, deliver, world);
}

void broker_on_committed(World *world)
{
    bool has_news = false;
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, world->processes);
    for (Process *process; g_hash_table_iter_next(&processes, NULL, (void **)&process);) {
        has_news |= !process->is_stored;
        process->is_stored = true;
    }
    if (has_news)
        broker_on_news(world);
}

void broker_start(World *world)
{
    current = world;
    JobsListener listener = {{started_cb, reported_cb, ended_cb, .placed = placed_cb,
                              .waiting = waiting_cb, .remarked = remarked_cb, .failed = failed_cb,
                              .stated = stated_cb, .data = world},
                             closed_cb};
    world->is_orphaned = world->is_closed = world->is_out_of_reach = false;
    world->jobs = jobs_new((EngineSetup){world->spec, .prefix = JOB_PREFIX}, listener, NULL);
    if (world->was_killed)
        jobs_inherit(world->jobs);
    broker_on_news(world);
}

void broker_kill(World *world)
{
    loop_drop(&world->jobs);
    g_clear_pointer(&world->jobs, jobs_free);
    world->was_killed = !world->is_closed;
}

void broker_replace(World *world)
{
    broker_kill(world);
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, world->processes);
    for (Process *process; g_hash_table_iter_next(&processes, NULL, (void **)&process);) {
        process->is_adopted |= process->is_sent;
        process->is_sent = false;
        process->has_new_halt = isfinite(process->killed_by_s);
    }
    broker_start(world);
    world_tell(world, (Event){.kind = EVENT_PENDING});
}

void broker_wind_up(World *world)
{
    enum { PATIENCE_S = 3600 };
    double until_s = world->now_s + PATIENCE_S;
    world->is_orphaned = true;
    loop_drop(&world->jobs);
    jobs_wind_up(world->jobs, (Halt){HALT_NOW, ORPHAN_GRACE_S});
    while (!world->is_closed) {
        world->now_s = fmax(world->now_s, loop_next_s());
        promise(NOTHING_LEFT, world->now_s < until_s);
        loop_step();
    }
    promise(NOTHING_LEFT, service_count_ours(world) == 0);
    broker_kill(world);
}

/* The linker puts these in place of the real ones. Output is really read, but kept in no file. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*)
__typeof__(engine_new) __wrap_engine_new;
__typeof__(trial_log_open) __wrap_trial_log_open;
__typeof__(trial_log_append) __wrap_trial_log_append;
int __wrap_mkdir(const char *path, mode_t mode);

Engine *__wrap_engine_new(const EngineSetup *setup, GError **error G_GNUC_UNUSED)
{
    return driver_new(current, setup->jobs);
}

int __wrap_mkdir(const char *path G_GNUC_UNUSED, mode_t mode G_GNUC_UNUSED)
{
    return 0;
}

bool __wrap_trial_log_open(TrialLog *log, const char *path G_GNUC_UNUSED)
{
    *log = (TrialLog){.fd = -1};
    errno = ENOSPC;
    return !current->is_disk_full;
}

void __wrap_trial_log_append(TrialLog *log G_GNUC_UNUSED, const char *bytes G_GNUC_UNUSED,
                             size_t size G_GNUC_UNUSED)
{
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)
