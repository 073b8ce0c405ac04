/* A made-up machine, or a made-up engine behind the real remote/jobs.c, around the real core and
 * searchers. Its clock jumps from one happening to the next, and all its luck comes from one seed,
 * so any failure can be replayed. */
#pragma once

#include "backends/remote/engine.h"
#include "core/core.h"
#include "search/searcher.h"
#include "seeds.h"

#define JOB_PREFIX "besom-51"
enum { REMEMBERED_S = 300 }; /* by the engine, of a job that has ended */

/* What becomes of an attempt that is left alone. */
typedef enum {
    FATE_SCORES,
    FATE_CRASHES,
    FATE_PRINTS_NOTHING,
    FATE_DIVERGES,
    FATE_HANGS,
    FATE_IS_LOST,
    FATE_IS_SIGNALLED,
    FATE_IS_UNFIT,
    FATE_FIRST_LOCAL,
    FATE_IS_REFUSED = FATE_FIRST_LOCAL,
    FATE_OVERFLOWS, /* out of GPU memory, if it shares a GPU */
    FATE_IS_AMBIGUOUS,
    FATE_FIRST_REMOTE,
    FATE_IS_PREEMPTED = FATE_FIRST_REMOTE,
    FATE_PASSES_A_LIMIT,
    FATE_VANISHES, /* without a trace */
    FATE_COUNT,
} Fate;

Outcome fate_outcome(Fate fate);

typedef struct {
    guint quota;       /* of jobs, other people's too */
    bool counts_quota; /* the driver does, and holds jobs back */
    guint cpus;        /* of the largest node */
    double loss_odds, throttle_odds;
    double trip_s, queue_s, release_s; /* the most that each takes */
    guint n_outages, n_intruders, n_broker_deaths;
} EngineWeather;

typedef struct {
    double fate_odds[FATE_COUNT]; /* FATE_SCORES takes what the others leave */
    double deaf_odds;             /* that an attempt ignores SIGTERM */
    double attempt_s;             /* attempts take from half of this to one and a half times it */
    bool is_even;                 /* ... or exactly that long */
    double lag_s;                 /* the most that a start, release, suggestion or commit takes */
    guint n_crashes, n_interrupts, n_outages;
    guint n_visits, n_drains, n_gpu_losses, n_changes, n_trials_stopped, n_reruns, n_queued;
    guint n_silences, n_hogs, n_stops;
    EngineWeather engine;
    double troubled_s; /* all those come at random before this time */
} Weather;

typedef struct {
    guint trial, serial;
    Fate fate;
    guint first_step;
    double step_s;
    bool is_deaf, has_started, is_ending;
    double score, started_s, killed_by_s;
    Outcome outcome;
    Needs needs;
    GpuSet gpus;

    /* On an engine, where it stands for the attempt from the core's start until it is told of the
     * end. */
    guint attempt;
    bool is_adopted, is_stored, is_sent, has_new_halt;
    double sent_s;
    Halt halt;
} Process;

enum { TRAINING_STEPS_MAX = 10 };

/* What a trial has saved, and with that all that it has printed. */
typedef struct {
    guint steps;
    double curve[TRAINING_STEPS_MAX][2];
    bool is_torn;
    guint n_readers;
} Checkpoint;

typedef struct {
    guint cpus, gpus;
} Hardware;

typedef struct {
    Spec *spec;
    Weather weather;
    GRand *luck;
    double now_s;
    GArray *agenda;
    GString *trace; /* the core's decisions, one a line; NULL unless wanted */

    Machine machine; /* as it truly is */
    Machine seen;    /* as the tuner last saw it */
    Offer offer;
    Sizing sizing;
    double changed_s;     /* when either, or the store, last changed under the tuner */
    double front_since_s; /* since when `front` has been the oldest trial that waits */
    guint front;
    double idle_since_s; /* with a trial waiting, and nothing in its way; or INFINITY */
    double gpu_seconds;

    /* The tuner, all of which a crash loses. */
    Core *core;
    Searcher *searcher;
    GPtrArray *uncommitted;
    GTree *waiting; /* the ids of those that it has said are waiting */
    bool is_suggesting, is_committing;
    guint unmade;       /* the number of a suggestion that the searcher has yet to make; or 0 */
    double *suggestion; /* the last that it made; NULL if it found none */
    GArray
        *reruns_owed; /* guint at id - 1: how often its failure was undone and not yet stored so */

    GHashTable *processes; /* trial to Process */
    guint last_serial;
    GArray *checkpoints; /* at id - 1 */

    GPtrArray *stored; /* TrialRecord, at id - 1 */
    double stored_elapsed_s;
    bool is_disk_low, is_disk_full;
    GArray *blames; /* guint at id - 1: its attempts that ended in a way that may be its fault */
    guint listed_waits; /* a digest of what there was when all waits were last listed */

    /* With an engine. */
    Jobs *jobs;
    bool is_orphaned, is_closed, is_out_of_reach, was_killed;
    double down_until_s;
    GPtrArray *all_lives, *listed; /* of Life; the latter less those long forgotten */
    GHashTable *lives;             /* by name */
} World;

World *world_new(Spec *spec, Hardware hardware, Weather weather, guint32 seed);
void world_free(World *world);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

/* Resumes after every crash, interrupt and obstruction, until the run ends in some other way.
 * The promises are checked after every event. */
Ending world_run(World *world);

/* The score of a point, which is the same for every attempt. */
double world_score(const World *world, const double *point);
guint world_count(const World *world, TrialState state);

/* The rest is for the files of the simulator itself. */
static inline double up_to(World *world, double most)
{
    return g_rand_double(world->luck) * most;
}

static inline bool happens(World *world, double odds)
{
    return g_rand_double(world->luck) < odds;
}

/* NULL unless the trial has one. */
static inline Process *process_of(const World *world, guint trial)
{
    return g_hash_table_lookup(world->processes, GUINT_TO_POINTER(trial));
}

typedef enum {
    HAPPENS_SUGGESTION,
    HAPPENS_START,
    HAPPENS_STEP,
    HAPPENS_KILL,
    HAPPENS_RELEASE,
    HAPPENS_COMMIT,
    HAPPENS_COPY,
    HAPPENS_SURVEY,
    HAPPENS_FIRST_OUTSIDE, /* the rest outlive a tuner */
    HAPPENS_CRASH = HAPPENS_FIRST_OUTSIDE,
    HAPPENS_INTERRUPT,
    HAPPENS_DISK_LOW, /* it has room for records, but for no checkpoint */
    HAPPENS_DISK_FULL,
    HAPPENS_DISK_FREED,
    HAPPENS_VISIT,
    HAPPENS_LEAVE,
    HAPPENS_DRAIN,
    HAPPENS_ADD,
    HAPPENS_GPU_LOSS,
    HAPPENS_CHANGE,
    HAPPENS_TRIAL_STOP,
    HAPPENS_RERUN,
    HAPPENS_QUEUE,
    HAPPENS_SILENCE,
    HAPPENS_HOG,
    HAPPENS_HOG_LEAVES,
    HAPPENS_STOP,
    HAPPENS_ENGINE_DOWN,
    HAPPENS_INTRUDER,
    HAPPENS_BROKER_DEATH,
} HappeningKind;

typedef struct {
    double at_s;
    HappeningKind kind;
    guint trial, serial; /* for what happens to a GPU, `serial` is its index */
} Happening;

void world_schedule(World *world, double after_s, HappeningKind kind, guint trial, guint serial);
void world_tell(World *world, Event event);
void world_end_attempt(World *world, guint trial, Outcome outcome);

/* broker.c */
void broker_start(World *world);
/* Some process is new, or has a new halt. */
void broker_on_news(World *world);
void broker_on_committed(World *world);
/* With the tuner gone, it ends all jobs and then itself. */
void broker_wind_up(World *world);
void broker_kill(World *world);
/* The same, under a tuner that starts another. */
void broker_replace(World *world);

/* driver.c and service.c: the engine. */
Engine *driver_new(World *world, Jobs *jobs);
void service_happen(World *world, const Happening *happening);
guint service_count_ours(const World *world);
bool service_is_hopeless(const World *world, const Process *process);
void service_check_end(World *world, const Process *process, const Outcome *outcome);

/* outside.c: the machine, its other users, and the run's owner. */
void outside_begin(World *world, Hardware hardware);
void outside_happen(World *world, const Happening *happening);
void outside_survey(World *world);
void outside_measure_disk(World *world);

/* training.c: the script, its reports and its checkpoints. */
guint training_steps(const World *world);
void training_begin(World *world, Process *process, const TrialRecord *record);
void training_step(World *world, const Process *process);
bool training_is_over(const World *world, const Process *process);
bool training_has_checkpoint(const World *world, guint trial);
void training_begin_copy(World *world, guint source, guint trial);
void training_end_copy(World *world, guint source, guint trial);
/* For a new tuner, as from the store and the trial's log. */
Course *training_recall(World *world, const TrialRecord *record);
/* What the record's values, stage by stage, lead to. */
double training_loss(const World *world, const TrialRecord *record);

/* promises.c. Each aborts when a promise is broken. */
void promises_check_start(const World *world, const Process *process);
void promises_note_end(World *world, guint trial, const Outcome *outcome);
void promises_allow_rerun(World *world, const TrialRecord *record);
void promises_check_commit(World *world, const TrialRecord *was, const TrialRecord *now);
void promises_check_step(World *world);
void promises_check_end(const World *world);
