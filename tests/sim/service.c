/* A made-up engine: it queues, runs, preempts, loses and bills jobs, and is slow to release them.
 */
#include "service.h"

#include <math.h>
#include <string.h>

static const double PRICE = 0.01; /* of a job's second */

bool service_is_down(const World *world)
{
    return world->now_s < world->down_until_s;
}

bool life_is_forgotten(const World *world, const Life *life)
{
    return world->now_s >= life->released_s + (life->fate == FATE_VANISHES ? 0 : REMEMBERED_S);
}

Life *service_find(const World *world, const char *name)
{
    Life *life = g_hash_table_lookup(world->lives, name);
    return life && !life_is_forgotten(world, life) ? life : NULL;
}

guint life_count_steps(const World *world, const Life *life, double at_s)
{
    bool trains = life->fate != FATE_PRINTS_NOTHING && life->fate != FATE_HANGS &&
                  life->fate != FATE_IS_UNFIT;
    double ran_s = fmin(at_s, life->exited_s) - life->started_s;
    return trains && ran_s > 0 ? MIN((guint)(ran_s / life->step_s + 1e-6), training_steps(world))
                               : 0;
}

Outcome life_outcome(const World *world, const Life *life)
{
    bool is_whole = life_count_steps(world, life, INFINITY) == training_steps(world);
    if (life->is_cancelled && !is_whole)
        return (Outcome){OUTCOME_LOST, .detail = "it was cancelled"};
    return fate_outcome(life->fate);
}

static guint count_live(const World *world, const char *prefix)
{
    guint count = 0;
    for (guint i = 0; i < world->listed->len; i++) {
        const Life *life = world->listed->pdata[i];
        count += world->now_s < life->released_s && g_str_has_prefix(life->name, prefix);
    }
    return count;
}

guint service_count_live(const World *world)
{
    return count_live(world, "");
}

guint service_count_ours(const World *world)
{
    return count_live(world, JOB_PREFIX "-");
}

static Life *add_life(World *world, const char *name, double lag_s)
{
    Life *life = g_new0(Life, 1);
    g_strlcpy(life->name, name, sizeof life->name);
    life->asked_s = world->now_s;
    life->listed_s = life->started_s = world->now_s + lag_s;
    life->exited_s = life->released_s = INFINITY;
    life->fate = FATE_HANGS;
    g_ptr_array_add(world->all_lives, life);
    g_ptr_array_add(world->listed, life);
    g_hash_table_replace(world->lives, life->name, life);
    return life;
}

static void exit_at(World *world, Life *life, double at_s)
{
    life->exited_s = at_s;
    life->released_s = at_s + up_to(world, world->weather.engine.release_s);
}

void service_create(World *world, const char *name, const Process *process, double lag_s)
{
    for (guint i = 0; i < world->listed->len; i++) {
        const Life *other = world->listed->pdata[i];
        promise(ONLY_WHAT_IS_FREE,
                other->trial != process->trial || world->now_s >= other->released_s);
    }
    const TrialRecord *stored = world->stored->pdata[process->trial - 1];
    promise(NOTHING_LEFT, stored->attempts == process->attempt && trial_record_was_running(stored));

    Life *life = add_life(world, name, lag_s);
    life->trial = process->trial;
    life->attempt = process->attempt;
    life->score = process->score;
    life->fate = process->fate;
    life->is_deaf = process->is_deaf;
    life->price = PRICE;
    life->is_hopeless = service_is_hopeless(world, process);
    life->started_s += life->is_hopeless ? INFINITY : up_to(world, world->weather.engine.queue_s);
    double whole_s = world->weather.attempt_s * g_rand_double_range(world->luck, 0.5, 1.5);
    life->step_s = whole_s / training_steps(world);
    bool is_whole = life->fate == FATE_SCORES || life->fate == FATE_DIVERGES;
    if (life->fate != FATE_HANGS)
        exit_at(world, life, life->started_s + (is_whole ? whole_s : up_to(world, whole_s)));
}

bool service_is_hopeless(const World *world, const Process *process)
{
    return process->needs.bundles[0].pools[POOL_CPUS] > world->weather.engine.cpus * AMOUNT_WHOLE;
}

void service_cancel(World *world, Life *life, double grace_s)
{
    promise(ONLY_WHAT_IS_FREE, g_str_has_prefix(life->name, JOB_PREFIX "-"));
    double at_s = world->now_s + (life->is_deaf && world->now_s > life->started_s ? grace_s : 0);
    if (at_s >= life->exited_s)
        return;
    life->is_cancelled = true;
    exit_at(world, life, at_s);
}

Statement service_state(const World *world)
{
    Statement statement = {0};
    for (guint i = 0; i < world->all_lives->len; i++) {
        const Life *life = world->all_lives->pdata[i];
        statement.spent += life->price * (fmin(world->now_s, life->released_s) - life->asked_s);
        if (life->price && world->now_s < life->released_s) {
            statement.n_jobs++;
            statement.rate += life->price;
        }
    }
    statement.is_broke = statement.n_jobs == 0 && statement.spent >= world->spec->budget.cost;
    return statement;
}

/* An attempt's end is told only once its job holds nothing. With a full disk an adopted job cannot
 * be followed, and is cancelled as a stray. */
void service_check_end(World *world, const Process *process, const Outcome *outcome)
{
    for (guint i = 0; i < world->listed->len; i++) {
        Life *life = world->listed->pdata[i];
        if (life->trial != process->trial || life->attempt != process->attempt)
            continue;
        if (process->is_adopted && world->is_disk_full && outcome->kind == OUTCOME_LOST)
            life->trial = 0;
        else
            promise(ONLY_WHAT_IS_FREE, world->now_s >= life->released_s);
    }
}

void service_happen(World *world, const Happening *happening)
{
    g_autofree char *name = NULL;
    if (happening->kind == HAPPENS_ENGINE_DOWN) {
        world->down_until_s = world->now_s + up_to(world, 6 * world->weather.attempt_s);
    } else if (happening->kind == HAPPENS_BROKER_DEATH) {
        broker_replace(world);
    } else if (one_in(world->luck, 2)) {
        name = g_strdup_printf(JOB_PREFIX "-0-%u", ++world->last_serial);
        add_life(world, name, 0);
    } else {
        name = g_strdup_printf(JOB_PREFIX "0-1-%u", ++world->last_serial);
        exit_at(world, add_life(world, name, 0),
                world->now_s + up_to(world, 6 * world->weather.attempt_s));
    }
}
