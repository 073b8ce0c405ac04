/* What must always hold, and the measure of how much of the quota is held. */
#include "world.h"

#include <stdlib.h>

/* A listing may hide for some seconds that a job's billing has begun. */
static const double COST_LAG_S = 10, MEASURE_S = 0.25;

/* The service would refuse more than the quota anyway, so this is about what besom asks for.
 * Without Service Quotas, asking for too much is the only way to learn. */
void promises_check_create(const char *name, guint type)
{
    guint trial = strtoul(name + sizeof PREFIX, NULL, 10), ours[TYPES_MAX + 1] = {0};
    double now_s = clock_steady_s();
    ours[type] = ours[ALL_TYPES] = fleet_find_pool(type) ? 0 : world.spec->backend.instance_count;
    for (guint i = 0; i < world.lives->len; i++) {
        const Life *life = world.lives->pdata[i];
        bool has_scored = life->end == END_COMPLETED && isinf(life->stopped_s);
        if (life->trial == trial && (now_s < life->ended_s || has_scored))
            g_error("%s would run what %s does", name, life->name);
        guint held = life->trial && now_s < life->pool_ended_s ? life->instances : 0;
        ours[life->type] += held;
        ours[ALL_TYPES] += held;
    }
    const guint *quotas = world.scenario->quotas;
    for (guint i = 0; world.has_read_quotas && i <= ALL_TYPES; i++)
        if (quotas[i] && ours[i] > quotas[i])
            g_error("%s would make %u instances of a quota of %u", name, ours[i], quotas[i]);
}

void promises_check_record(const TrialRecord *record)
{
    if (record->state == TRIAL_FAILED || record->failures > 0)
        g_error("trial %u failed: %s", record->id, record->error);
    if (record->state == TRIAL_DONE)
        g_assert_cmpuint(record->reports, ==, EPOCHS);
}

void promises_check_cost(double cost)
{
    double slack = COST_LAG_S * fleet_used(ALL_TYPES) * hourly_prices[0] / HOUR_S;
    double rounding = 0.001 * cost;
    if (cost < fleet_bill() - slack - rounding)
        g_error("besom counts $%.2f of a bill of $%.2f", cost, fleet_bill());
}

/* Instances that more trials could have now. */
static guint count_free(void)
{
    const guint *quotas = world.scenario->quotas, each = world.spec->backend.instance_count;
    guint n_free = 0;
    for (guint type = 0; type <= ALL_TYPES; type++) {
        if (!quotas[type])
            continue;
        guint used = fleet_used(type), left = (quotas[type] - used) / each * each;
        g_assert_cmpuint(used, <=, quotas[type]);
        n_free = type == ALL_TYPES ? MIN(n_free, left) : n_free + left;
    }
    return n_free;
}

void promises_check_step(void)
{
    double now_s = clock_steady_s(), passed_s = now_s - world.measured_s;
    if (passed_s < MEASURE_S)
        return;
    world.measured_s = now_s;
    fleet_tidy();
    guint n_free = count_free(), held = 0, training = 0;
    if (world.spec->budget.cost && fleet_bill() > world.spec->budget.cost)
        g_error("the bill has passed the cap of $%.2f", world.spec->budget.cost);
    if (!world.core || core_status(world.core, now_s).ending || world.is_short_of_money)
        return;
    for (guint i = 0; i < world.holders->len; i++) {
        const Life *life = world.holders->pdata[i];
        guint instances = life->trial ? life->instances : 0;
        held += instances;
        if (now_s >= life->training_s && now_s < fmin(life->exited_s, life->interrupted_s))
            training += instances;
    }
    world.figures.held += held * passed_s;
    world.figures.training += training * passed_s;
    world.figures.usable += (held + n_free) * passed_s;
}

void promises_check_end(void)
{
    for (guint i = 0; i < world.lives->len; i++) {
        const Life *life = world.lives->pdata[i];
        if (life->trial && clock_steady_s() < life->pool_ended_s)
            g_error("%s or its pool is left", life->name);
    }
    g_assert_cmpuint(g_hash_table_size(world.objects), ==, 0);
    double bill = fleet_bill();
    g_assert_cmpfloat_with_epsilon(world.stated_cost, bill, 0.001 * bill);
    if (world.spec->budget.cost)
        g_assert_cmpfloat(bill, <=, world.spec->budget.cost);
}
