/* The four promises, judged from the world's own books rather than the core's. */
#include "world.h"

#include <math.h>
#include <string.h>

static const double ROUNDING_S = 1e-6, TURNS_WAITED_MAX = 8;

static bool is_same_point(const World *world, const TrialRecord *a, const TrialRecord *b)
{
    return space_same_point(&world->spec->space, a->point, b->point);
}

typedef struct {
    Amount pools[POOLS_MAX];
    GpuAmount on[GPUS_MAX];
    GpuSet gpus;
} Load;

/* In these worlds a share of a GPU is only ever the main process's, and a trial's only GPU. */
static void add_load(Load *load, const Process *process)
{
    const Needs *needs = &process->needs;
    Amount gpus = 0;
    for (const Bundle *at = needs->bundles; at < needs->bundles + needs->n_bundles; at++) {
        gpus += at->count * at->gpus;
        for (int pool = 0; pool < POOLS_MAX; pool++)
            load->pools[pool] += at->count * at->pools[pool];
    }
    promise(ONLY_WHAT_IS_FREE,
            gpu_set_count(process->gpus) == (gpus + AMOUNT_WHOLE - 1) / AMOUNT_WHOLE);
    load->gpus |= process->gpus;
    for (GpuSet held = process->gpus; held;) {
        GpuAmount *on = &load->on[gpu_set_pop(&held)];
        on->share += MIN(gpus, AMOUNT_WHOLE);
        on->memory += needs->bundles[0].gpu_memory;
    }
}

/* It never takes what is not free. */
void promises_check_start(const World *world, const Process *process)
{
    promise(ONLY_WHAT_IS_FREE,
            !(g_hash_table_contains(world->processes, GUINT_TO_POINTER(process->trial))));
    promise(ONLY_WHAT_IS_FREE,
            process->is_adopted || g_hash_table_size(world->processes) < world->sizing.parallel);
    if (world->offer.is_remote)
        return;
    promise(ONLY_WHAT_IS_FREE, !(process->gpus & (world->offer.drained | ~world->offer.gpus)));

    Load load = {0};
    add_load(&load, process);
    GHashTableIter others;
    g_hash_table_iter_init(&others, world->processes);
    for (Process *other; g_hash_table_iter_next(&others, NULL, (void **)&other);)
        add_load(&load, other);

    const Resources *resources = spec_resources(world->spec);
    promise(ONLY_WHAT_IS_FREE, load.pools[POOL_CPUS] <= world->machine.cpus * AMOUNT_WHOLE);
    promise(ONLY_WHAT_IS_FREE, load.pools[POOL_MEMORY] <= world->seen.memory_free);
    for (guint pool = POOL_FIRST_CUSTOM; pool < resources->n_pools; pool++)
        promise(ONLY_WHAT_IS_FREE, load.pools[pool] <= resources->capacity[pool]);
    if (resources->capacity_gpus >= 0)
        promise(ONLY_WHAT_IS_FREE, (int)gpu_set_count(load.gpus) <= resources->capacity_gpus);
    for (guint i = 0; i < world->machine.n_gpus; i++) {
        promise(ONLY_WHAT_IS_FREE, load.on[i].share <= AMOUNT_WHOLE);
        promise(ONLY_WHAT_IS_FREE, load.on[i].memory <= world->machine.gpus[i].memory_total);
        promise(ONLY_WHAT_IS_FREE,
                !(process->gpus & GPU_BIT(i)) || world->seen.gpus[i].condition == GPU_FREE);
    }
}

static guint *count_of(GArray *counts, guint trial)
{
    g_array_set_size(counts, MAX(counts->len, trial));
    return &g_array_index(counts, guint, trial - 1);
}

static guint *reruns_owed(World *world, guint trial)
{
    return count_of(world->reruns_owed, trial);
}

static bool is_overdue(const World *world, const Process *process, double margin_s)
{
    double limit_s = world->spec->trial_timeout_s;
    return limit_s && process->has_started &&
           world->now_s > process->started_s + limit_s + margin_s;
}

void promises_note_end(World *world, guint trial, const Outcome *outcome)
{
    const Process *process = process_of(world, trial);
    OutcomeKind kind = outcome->kind;
    bool is_free = kind == OUTCOME_REFUSED || kind == OUTCOME_PUT_BACK ||
                   kind == OUTCOME_IMPOSSIBLE || kind == OUTCOME_PREEMPTED;
    *count_of(world->blames, trial) += !is_free || is_overdue(world, process, -ROUNDING_S);
}

void promises_allow_rerun(World *world, const TrialRecord *record)
{
    promise(NOTHING_LOST, record->state == TRIAL_FAILED || record->state == TRIAL_CANCELLED);
    *reruns_owed(world, record->id) += record->state == TRIAL_FAILED;
}

/* It loses nothing. */
void promises_check_commit(World *world, const TrialRecord *was, const TrialRecord *now)
{
    if (was) {
        promise(NOTHING_LOST, is_same_point(world, was, now) || world->spec->search == SEARCH_PBT);
        if (trial_state_is_spent(was->state) && was->state != now->state) {
            promise(NOTHING_LOST, was->state == TRIAL_FAILED && *reruns_owed(world, now->id) > 0);
            --*reruns_owed(world, now->id);
        }
    }
    promise(NOTHING_LOST, now->failures <= *count_of(world->blames, now->id));
    if (now->state == TRIAL_DONE)
        promise(NOTHING_LOST, now->reports == training_steps(world));
    if (now->state == TRIAL_DONE || now->state == TRIAL_PRUNED)
        promise(NOTHING_LOST, now->scores[0] == training_loss(world, now));
    if (now->state == TRIAL_FAILED) {
        promise(NOTHING_LOST, now->error);
        promise(NOTHING_LOST, now->failures == world->spec->retries + 1 ||
                                  strstr(now->error, "name the one you mean"));
    }
}

static void check_processes(const World *world, const CoreStatus *status)
{
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, world->processes);
    for (Process *process; g_hash_table_iter_next(&processes, NULL, (void **)&process);) {
        if ((is_overdue(world, process, ROUNDING_S) && !world->is_out_of_reach) ||
            status->ending != ENDING_NONE)
            promise(NOTHING_LEFT, isfinite(process->killed_by_s));
    }
}

/* While the whole machine is the run's, the oldest waiting trial does not stay so for long. */
static void check_starvation(World *world, const CoreStatus *status)
{
    GTreeNode *first = g_tree_node_first(world->waiting);
    guint front = first ? GPOINTER_TO_UINT(g_tree_node_key(first)) : 0;
    bool is_calm = !world->is_disk_low && !world->offer.drained && status->ending == ENDING_NONE;
    is_calm &= !world->jobs && world->seen.memory_free == world->seen.memory_total;
    for (guint i = 0; i < world->machine.n_gpus; i++)
        is_calm &= world->seen.gpus[i].condition == GPU_FREE;
    if (front != world->front || !front || !is_calm)
        world->front_since_s = world->now_s;
    world->front = front;
    /* Nor does the machine stand idle for longer than a retry, some commits and a copy take. */
    promise(NEVER_SILENT, world->now_s < world->idle_since_s + 2.5 + 4 * world->weather.lag_s);
    bool is_idle = is_calm && front && status->active == 0;
    world->idle_since_s = is_idle ? fmin(world->idle_since_s, world->now_s) : INFINITY;
    double turn_s =
        1.5 * world->weather.attempt_s + world->spec->grace_s + 3 * world->weather.lag_s;
    promise(NEVER_SILENT, world->now_s - fmax(world->front_since_s, world->changed_s) <
                              TURNS_WAITED_MAX * turn_s);
}

/* A job that has not started soon has the engine's own reason, unless that is out of reach. */
static guint count_pending(const World *world, const GArray *waits)
{
    enum { UNEXPLAINED_S_MAX = 300 };
    guint count = 0;
    for (const Wait *wait = (Wait *)waits->data; wait < (Wait *)waits->data + waits->len; wait++) {
        const Process *process = process_of(world, wait->trial);
        count += process != NULL;
        if (process && process->is_sent && !world->is_out_of_reach && isinf(process->killed_by_s) &&
            strstr(wait->reason, "being submitted"))
            promise(NEVER_SILENT, world->now_s < process->sent_s + UNEXPLAINED_S_MAX);
    }
    guint n_unstarted = 0;
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, world->processes);
    for (Process *process; g_hash_table_iter_next(&processes, NULL, (void **)&process);)
        n_unstarted += world->jobs && !process->has_started;
    promise(NEVER_SILENT, count >= n_unstarted);
    return count;
}

/* Reasons are dear to write, so all of them are asked for only when the queue's length, or why the
 * run ends, has changed. The first is asked for after every event. */
static void check_waits(World *world, const CoreStatus *status)
{
    guint n_held = g_tree_nnodes(world->waiting) + status->paused;
    guint digest = n_held << 4 | status->ending;
    bool lists_all = world->jobs || digest != world->listed_waits;
    world->listed_waits = digest;
    g_autoptr(GArray) waits = core_waits(world->core, lists_all ? G_MAXUINT : 1);
    guint explained = 0;
    for (const Wait *wait = (Wait *)waits->data; wait < (Wait *)waits->data + waits->len; wait++) {
        promise(NEVER_SILENT, wait->reason && *wait->reason && *wait->remedy);
        explained += wait->trial > 0;
        /* That reason is for the back of a long queue; at its front it would hide an idle slot. */
        promise(NEVER_SILENT,
                wait > (Wait *)waits->data || !strstr(wait->reason, "are ahead of it"));
    }
    if (lists_all)
        promise(NEVER_SILENT, explained == n_held + count_pending(world, waits));
    if (status->ending == ENDING_NONE && status->active == 0 && !world->is_suggesting)
        promise(NEVER_SILENT, waits->len > 0);
}

void promises_check_step(World *world)
{
    const Spec *spec = world->spec;
    CoreStatus status = core_status(world->core, world->now_s);
    guint running = g_hash_table_size(world->processes);
    promise(ONLY_WHAT_IS_FREE, status.active == running);
    check_processes(world, &status);
    check_starvation(world, &status);

    promise(ONLY_WHAT_IS_FREE, status.spent + status.paused + running <= spec_trials_max(spec));
    check_waits(world, &status);
    if (spec->budget.time_s && status.ending == ENDING_NONE)
        promise(NOTHING_LEFT, status.elapsed_s <= spec->budget.time_s + ROUNDING_S);
}

/* Of the points whose repeats are all done; NAN without one. */
static double best_mean(const World *world)
{
    guint repeats = world->spec->repeats;
    double best = NAN;
    for (guint first = 0; first + repeats <= world->stored->len; first += repeats) {
        long double sum = 0;
        for (guint i = first; i < first + repeats; i++) {
            const TrialRecord *record = world->stored->pdata[i];
            sum += record->state == TRIAL_DONE ? record->scores[0] : NAN;
        }
        best = fmin(best, (double)(sum / repeats));
    }
    return best;
}

/* It leaves nothing behind, and the books add up. */
void promises_check_end(const World *world)
{
    CoreStatus status = core_status(world->core, world->now_s);
    promise(NOTHING_LEFT, g_hash_table_size(world->processes) == 0);
    if (status.ending == ENDING_OBSTRUCTED)
        return;
    promise(NOTHING_LOST, world->uncommitted->len == 0);

    guint spent = world_count(world, TRIAL_DONE) + world_count(world, TRIAL_PRUNED) +
                  world_count(world, TRIAL_FAILED);
    guint cancelled = world_count(world, TRIAL_CANCELLED);
    guint waiting = world_count(world, TRIAL_WAITING) + world_count(world, TRIAL_PAUSED);
    promise(NOTHING_LOST, spent + cancelled + waiting == world->stored->len);
    promise(NOTHING_LOST, spent == status.spent);
    promise(NOTHING_LOST,
            status.best == best_mean(world) || (isnan(status.best) && isnan(best_mean(world))));
    guint kept = status.ending == ENDING_STOPPED ? world_count(world, TRIAL_PAUSED) : 0;
    promise(NOTHING_LOST, waiting == kept || !ending_is_planned(status.ending));
    if (status.ending == ENDING_TRIALS)
        promise(NOTHING_LOST, spent == world->spec->budget.trials);
    if (status.ending == ENDING_SPACE && !spec_resources(world->spec)->varies)
        promise(NOTHING_LOST,
                spent + cancelled == space_size(&world->spec->space) * world->spec->repeats);
    if (status.ending == ENDING_TARGET)
        promise(NOTHING_LOST, status.best <= world->spec->budget.target);
    for (guint i = 0; i < world->stored->len && world->spec->search != SEARCH_PBT; i++)
        for (guint j = 0; j < i; j++)
            promise(NOTHING_LOST,
                    is_same_point(world, world->stored->pdata[i], world->stored->pdata[j]) ==
                        (i / world->spec->repeats == j / world->spec->repeats));
}
