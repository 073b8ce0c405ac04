/* A made-up machine around the real core and the real searchers. Its clock jumps from one happening
 * to the next, and all its luck comes from one seed, so any failure can be replayed. */
#pragma once

#include "core/core.h"
#include "search/searcher.h"

/* What becomes of an attempt that is left alone. */
typedef enum {
    FATE_SCORES,
    FATE_CRASHES,
    FATE_PRINTS_NOTHING,
    FATE_DIVERGES,
    FATE_HANGS,
    FATE_IS_LOST,
    FATE_IS_REFUSED,
    FATE_OVERFLOWS, /* out of GPU memory, if it shares a GPU */
    FATE_COUNT,
} Fate;

typedef struct {
    double fate_odds[FATE_COUNT]; /* FATE_SCORES takes what the others leave */
    double deaf_odds;             /* that an attempt ignores SIGTERM */
    double attempt_s;             /* attempts take from half of this to one and a half times it */
    bool is_even;                 /* ... or exactly that long */
    double lag_s;                 /* the most that a start, release, suggestion or commit takes */
    guint n_crashes, n_interrupts, n_outages;
    guint n_visits, n_drains, n_gpu_losses, n_changes, n_trials_stopped, n_reruns, n_queued;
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
    guint n_copies;

    GPtrArray *stored; /* TrialRecord, at id - 1 */
    double stored_elapsed_s;
    bool is_disk_full;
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

/* For the files of the simulator itself. */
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
} HappeningKind;

typedef struct {
    double at_s;
    HappeningKind kind;
    guint trial, serial; /* for what happens to a GPU, `serial` is its index */
} Happening;

void world_schedule(World *world, double after_s, HappeningKind kind, guint trial, guint serial);
void world_tell(World *world, Event event);

/* outside.c: the machine, its other users, and the run's owner. */
void outside_begin(World *world, Hardware hardware);
void outside_happen(World *world, const Happening *happening);
void outside_survey(World *world);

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
void promises_allow_rerun(World *world, const TrialRecord *record);
void promises_check_commit(World *world, const TrialRecord *was, const TrialRecord *now);
void promises_check_step(World *world);
void promises_check_end(const World *world);
