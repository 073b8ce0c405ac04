/* The four promises, judged from the world's own books rather than the core's. */
#include "world.h"

#include <math.h>

static const double ROUNDING_S = 1e-6;

static bool is_same_point(const World *world, const TrialRecord *a, const TrialRecord *b)
{
    for (guint i = 0; i < world->spec->space.n_params; i++)
        if (a->point[i] != b->point[i])
            return false;
    return true;
}

/* It never takes what is not free. */
void promises_check_start(const World *world, const TrialRecord *record)
{
    g_assert_false(g_hash_table_contains(world->processes, GUINT_TO_POINTER(record->id)));
    g_assert_cmpuint(g_hash_table_size(world->processes), <, world->parallel);
}

/* It loses nothing. */
void promises_check_commit(const World *world, const TrialRecord *was, const TrialRecord *now)
{
    if (was) {
        g_assert_true(is_same_point(world, was, now));
        g_assert_true(!trial_state_is_spent(was->state) || was->state == now->state);
    }
    if (now->state == TRIAL_DONE)
        g_assert_cmpfloat(now->scores[0], ==, world_score(world, now->point));
    if (now->state == TRIAL_FAILED) {
        g_assert_nonnull(now->error);
        g_assert_cmpuint(now->failures, ==, world->spec->retries + 1);
    }
}

static void check_processes(const World *world, const CoreStatus *status)
{
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, world->processes);
    for (Process *process; g_hash_table_iter_next(&processes, NULL, (void **)&process);) {
        double limit_s = world->spec->trial_timeout_s;
        bool is_overdue = limit_s && process->has_started &&
                          world->now_s > process->started_s + limit_s + ROUNDING_S;
        if (is_overdue || status->ending != ENDING_NONE)
            g_assert_true(isfinite(process->killed_by_s));
    }
}

/* It never waits in silence. */
void promises_check_step(const World *world)
{
    const Spec *spec = world->spec;
    CoreStatus status = core_status(world->core, world->now_s);
    guint running = g_hash_table_size(world->processes);
    g_assert_cmpuint(status.active, ==, running);
    check_processes(world, &status);

    double total = fmin(spec->budget.trials ? spec->budget.trials : (double)INFINITY,
                        space_size(&spec->space));
    g_assert_cmpfloat(status.spent + running, <=, total);
    bool has_idle_slot = status.ending == ENDING_NONE && running < world->parallel &&
                         status.spent + running < total && !world->is_suggesting;
    g_autofree char *why = core_why_waiting(world->core);
    if (has_idle_slot || status.waiting > 0)
        g_assert_nonnull(why);
    if (spec->budget.time_s && status.ending == ENDING_NONE)
        g_assert_cmpfloat(status.elapsed_s, <=, spec->budget.time_s + ROUNDING_S);
}

/* It leaves nothing behind, and the books add up. */
void promises_check_end(const World *world)
{
    CoreStatus status = core_status(world->core, world->now_s);
    g_assert_cmpuint(g_hash_table_size(world->processes), ==, 0);
    if (status.ending == ENDING_OBSTRUCTED)
        return;
    g_assert_cmpuint(world->uncommitted->len, ==, 0);

    guint spent = world_count(world, TRIAL_DONE) + world_count(world, TRIAL_FAILED);
    guint cancelled = world_count(world, TRIAL_CANCELLED);
    guint waiting = world_count(world, TRIAL_WAITING);
    g_assert_cmpuint(spent + cancelled + waiting, ==, world->stored->len);
    g_assert_true(waiting == 0 || !ending_is_planned(status.ending));
    if (status.ending == ENDING_TRIALS)
        g_assert_cmpuint(spent, ==, world->spec->budget.trials);
    if (status.ending == ENDING_SPACE)
        g_assert_cmpfloat(spent, ==, space_size(&world->spec->space));
    if (status.ending == ENDING_TARGET)
        g_assert_cmpfloat(status.best, <=, world->spec->budget.target);
    for (guint i = 0; i < world->stored->len; i++)
        for (guint j = 0; j < i; j++)
            g_assert_false(is_same_point(world, world->stored->pdata[i], world->stored->pdata[j]));
}
