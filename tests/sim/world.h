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
    FATE_COUNT,
} Fate;

typedef struct {
    double fate_odds[FATE_COUNT]; /* FATE_SCORES takes what the others leave */
    double deaf_odds;             /* that an attempt ignores SIGTERM */
    double attempt_s;             /* attempts take from half of this to one and a half times it */
    bool is_even;                 /* ... or exactly that long */
    double lag_s;                 /* the most that a start, release, suggestion or commit takes */
    guint n_crashes, n_interrupts, n_outages;
    double troubled_s; /* those three come at random before this time */
} Weather;

typedef struct {
    guint trial, serial;
    Fate fate;
    bool is_deaf, has_started, is_ending;
    double score, started_s, killed_by_s;
    Outcome outcome;
} Process;

typedef struct {
    const Spec *spec;
    guint parallel;
    Weather weather;
    GRand *luck;
    double now_s;
    GArray *agenda;
    GString *trace; /* the core's decisions, one a line; NULL unless wanted */

    /* The tuner, all of which a crash loses. */
    Core *core;
    Searcher *searcher;
    GPtrArray *uncommitted;
    bool is_suggesting, is_committing;

    GHashTable *processes; /* trial to Process */
    guint last_serial;

    GPtrArray *stored; /* TrialRecord, at id - 1 */
    double stored_elapsed_s;
    bool is_disk_full;
} World;

World *world_new(const Spec *spec, guint parallel, Weather weather, guint32 seed);
void world_free(World *world);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

/* Resumes after every crash, interrupt and obstruction, until the run ends in some other way.
 * The promises are checked after every event. */
Ending world_run(World *world);

/* The score of a point, which is the same for every attempt. */
double world_score(const World *world, const double *point);
guint world_count(const World *world, TrialState state);

/* promises.c. Each aborts when a promise is broken. */
void promises_check_start(const World *world, const TrialRecord *record);
void promises_check_commit(const World *world, const TrialRecord *was, const TrialRecord *now);
void promises_check_step(const World *world);
void promises_check_end(const World *world);
