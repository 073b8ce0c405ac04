/* The account as it truly is: what becomes of each job, what it holds, and what it costs. */
#include "world.h"

#include <stdlib.h>

const char *const type_names[] = {"ml.g5.12xlarge", "ml.g6.12xlarge", "ml.g4dn.12xlarge"};
const double hourly_prices[] = {7.09, 5.75, 4.89};

static const Span START_S = {2 * MINUTE_S, 6 * MINUTE_S}, WARM_START_S = {15, 45};
static const Span TRIAL_S = {10 * MINUTE_S, 60 * MINUTE_S}, UPLOAD_S = {10, 40};
static const Span STOP_S = {2 * MINUTE_S, 5 * MINUTE_S}, PENDING_S = {5 * MINUTE_S, 30 * MINUTE_S};
static const Span LISTING_LAG_S = {0, 5}, LOG_LAG_S = {2, 20}, SIGTERM_S = {2, 15};
static const double UNBILLED_START_SHARE = 0.6, SPOT_PRICE_SHARE = 0.35, SPOT_LIFE_S = 2 * HOUR_S;

/* Other people would use about a quarter of the quota, and ask again and again when refused. */
static const Span OTHER_JOB_S = {30 * MINUTE_S, 4 * HOUR_S}, OTHER_RETRY_S = {30, 90};
static const double OTHERS_SHARE = 0.25;

bool life_holds(const Life *life, double now_s)
{
    return now_s < life->pool_ended_s + (life->heir ? 0 : life->release_lag_s);
}

double life_billed_s(const Life *life, double now_s)
{
    double until_s = fmin(now_s, fmin(life->ended_s, life->interrupted_s));
    return fmax(until_s - life->billed_s, 0) * (world.scenario->is_spot ? SPOT_PRICE_SHARE : 1);
}

double life_pool_s(const Life *life, double now_s)
{
    return fmax(fmin(now_s, life->pool_ended_s) - life->ended_s, 0);
}

static double life_cost(const Life *life, double now_s)
{
    double instance_s = life->instances * (life_billed_s(life, now_s) + life_pool_s(life, now_s));
    return life->trial ? instance_s * hourly_prices[life->type] / HOUR_S : 0;
}

double fleet_bill(void)
{
    double bill = world.old_bill, now_s = clock_steady_s();
    for (guint i = 0; i < world.holders->len; i++)
        bill += life_cost(world.holders->pdata[i], now_s);
    return bill;
}

void fleet_tidy(void)
{
    double now_s = clock_steady_s();
    for (guint i = world.holders->len; i-- > 0;)
        if (!life_holds(world.holders->pdata[i], now_s))
            world.old_bill += life_cost(g_ptr_array_remove_index(world.holders, i), now_s);
}

guint fleet_used(guint type)
{
    guint used = 0;
    double now_s = clock_steady_s();
    for (guint i = 0; i < world.holders->len; i++) {
        const Life *life = world.holders->pdata[i];
        if (life_holds(life, now_s) && (type == ALL_TYPES || type == life->type))
            used += life->instances;
    }
    return used;
}

int fleet_find_full(guint type, guint instances)
{
    const guint *quotas = world.scenario->quotas;
    if (fleet_used(type) + instances > quotas[type])
        return (int)type;
    return quotas[ALL_TYPES] && fleet_used(ALL_TYPES) + instances > quotas[ALL_TYPES] ? ALL_TYPES
                                                                                      : -1;
}

Life *fleet_find_pool(guint type)
{
    double now_s = clock_steady_s();
    for (guint i = 0; i < world.holders->len; i++) {
        Life *life = world.holders->pdata[i];
        if (life->type == type && now_s >= life->ended_s && now_s < life->pool_ended_s)
            return life;
    }
    return NULL;
}

static void end_at(Life *life, double ended_s, End end)
{
    life->end = end;
    life->ended_s = ended_s;
    life->keep_alive_s = isinf(life->billed_s) ? 0 : life->keep_alive_s;
    life->pool_ended_s = ended_s + life->keep_alive_s;
}

static Life *add_life(const char *name, guint type, guint instances, double start_s, double run_s)
{
    double now_s = clock_steady_s();
    Life *life = g_new(Life, 1);
    *life = (Life){
        .name = g_strdup(name),
        .type = type,
        .instances = instances,
        .created_s = now_s,
        .billed_s = now_s + UNBILLED_START_SHARE * start_s,
        .training_s = now_s + start_s,
        .exited_s = now_s + start_s + run_s,
        .interrupted_s = INFINITY,
        .stopped_s = INFINITY,
        .epoch_s = (run_s - 1) / EPOCHS,
    };
    life->release_lag_s = draw(world.scenario->release_s);
    life->listing_lag_s = draw(LISTING_LAG_S);
    life->log_lag_s = draw(LOG_LAG_S);
    end_at(life, life->exited_s + draw(UPLOAD_S), END_COMPLETED);
    g_ptr_array_add(world.lives, life);
    g_ptr_array_add(world.holders, life);
    g_hash_table_insert(world.by_name, life->name, life);
    return life;
}

/* An interrupted job waits for another instance until it is stopped. */
void fleet_create(const char *name, guint type, double keep_alive_s)
{
    Life *pool = fleet_find_pool(type);
    guint trial = strtoul(name + sizeof PREFIX, NULL, 10);
    g_autoptr(GRand) nature = g_rand_new_with_seed_array((guint32[]){world.seed, trial}, 2);
    Life *life = add_life(name, type, world.spec->backend.instance_count,
                          draw(pool ? WARM_START_S : START_S),
                          g_rand_double_range(nature, TRIAL_S.least, TRIAL_S.most));
    life->trial = trial;
    life->final_loss = g_rand_double(nature);
    life->keep_alive_s = keep_alive_s;
    end_at(life, life->ended_s, END_COMPLETED);
    double taken_s = life->training_s + draw_gap_s(world.scenario->is_spot ? SPOT_LIFE_S : 0);
    if (pool) {
        pool->heir = life->name;
        pool->pool_ended_s = life->billed_s = life->created_s;
    } else if (happens(world.scenario->capacity_error_odds)) {
        life->billed_s = life->training_s = life->exited_s = INFINITY;
        end_at(life, life->created_s + draw(PENDING_S), END_NO_CAPACITY);
    } else if (taken_s < life->exited_s) {
        life->interrupted_s = taken_s;
        life->exited_s = INFINITY;
        end_at(life, INFINITY, END_STOPPED);
    }
}

void fleet_stop(Life *life)
{
    double now_s = clock_steady_s();
    if (isfinite(life->stopped_s))
        return;
    life->stopped_s = now_s;
    if (now_s >= life->exited_s)
        return;
    life->billed_s = now_s < life->billed_s ? INFINITY : life->billed_s;
    life->training_s = now_s < life->training_s ? INFINITY : life->training_s;
    life->interrupted_s = now_s < life->interrupted_s ? INFINITY : life->interrupted_s;
    if (isfinite(life->training_s) && isinf(life->interrupted_s))
        life->exited_s = fmin(life->exited_s, now_s + draw(SIGTERM_S));
    else
        life->exited_s = INFINITY;
    const Span *stop_s = world.scenario->stop_s.most ? &world.scenario->stop_s : &STOP_S;
    end_at(life, now_s + draw(*stop_s), END_STOPPED);
}

static void visit_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                     void *data G_GNUC_UNUSED)
{
    double now_s = clock_steady_s(), wanted = OTHERS_SHARE * world.scenario->quotas[0];
    if (now_s >= world.next_wish_s) {
        world.n_wishes += world.n_wishes < wanted;
        world.next_wish_s = now_s + draw_gap_s((OTHER_JOB_S.least + OTHER_JOB_S.most) / 2 / wanted);
    }
    for (; world.n_wishes > 0 && fleet_find_full(0, 1) < 0; world.n_wishes--) {
        g_autofree char *name = g_strdup_printf("theirs-%u", world.lives->len);
        double start_s = draw(START_S);
        add_life(name, 0, 1, start_s, draw(OTHER_JOB_S));
    }
    timer_set(world.visitor, now_s + draw(OTHER_RETRY_S));
}

static void life_free(void *life)
{
    g_free(((Life *)life)->name);
    g_free(life);
}

void fleet_begin(void)
{
    world.lives = g_ptr_array_new_with_free_func(life_free);
    world.holders = g_ptr_array_new();
    world.by_name = g_hash_table_new(g_str_hash, g_str_equal);
    world.objects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    world.lanes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    world.visitor = evtimer_new(world.loop, visit_cb, NULL);
    world.n_wishes = (guint)(OTHERS_SHARE * world.scenario->quotas[0]);
    if (world.scenario->others)
        timer_set(world.visitor, 0);
}

void fleet_end(void)
{
    event_free(world.visitor);
    g_hash_table_unref(world.lanes);
    g_hash_table_unref(world.objects);
    g_hash_table_unref(world.by_name);
    g_ptr_array_unref(world.holders);
    g_ptr_array_unref(world.lives);
}
