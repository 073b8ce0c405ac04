/* Each scenario for some hours; or, with BESOM_SAGEMAKER_SEEDS=FIRST:COUNT, for a day with each
 * seed. */
#include "world.h"

#include "../seeds.h"
#include "base/tree.h"

World world;

static const double HELD_MIN = 0.95, REFUSED_MAX = 0.01, DAY_HOURS = 24;

#define LATE .release_s = {0, MINUTE_S}

/* Those with limits of their own miss a target; docs/sagemaker.md says by how much, and why. */
static const Scenario scenarios[] = {
    {"quota-1", .quotas = {1}},
    {"quota-8", .quotas = {8}},
    {"quota-64", .quotas = {64}},
    {"20-workers", .quotas = {8}, .parallel = 20, .hides_quotas = true},
    {"three-types", .quotas = {4, 8, 4, 14}, .capacity_error_odds = 0.1},
    {"three-types-learnt", .quotas = {4, 8, 4, 14}, .hides_quotas = true},
    {"four-instances", .quotas = {18}, .instances = 4},
    {"late-1", .quotas = {1}, LATE, .refused_max = 0.04},
    {"late-8", .quotas = {8}, LATE, .hours = 24},
    {"late-32-learnt", .quotas = {32}, LATE, .hides_quotas = true},
    {"very-late", .quotas = {8}, .release_s = {MINUTE_S, 3 * MINUTE_S}, .held_min = 0.92,
     .refused_max = 0.05},
    {"others", .quotas = {16}, .others = OTHERS_VISIBLE, .refused_max = 0.04},
    {"others-late", .quotas = {16}, LATE, .others = OTHERS_VISIBLE, .refused_max = 0.02},
    {"others-undescribed", .quotas = {16}, .others = OTHERS_UNDESCRIBED, .held_min = 0.89,
     .refused_max = 0.08},
    {"others-unlisted", .quotas = {16}, .others = OTHERS_UNLISTED, .refused_max = 0.06},
    {"spot", .quotas = {8}, .is_spot = true, .capacity_error_odds = 0.1},
    {"warm", .quotas = {8}, LATE, .keeps_warm = true},
    {"bad-network", .quotas = {8}, .lost_reply_odds = 0.02, .outage_gap_s = 6 * HOUR_S, .hours = 3},
    {"killed", .quotas = {8}, .kill_gap_s = 3 * HOUR_S, .loses_machine = true, .hours = 3},
    {"everything", .quotas = {8, 8}, LATE, .hides_quotas = true, .others = OTHERS_VISIBLE,
     .keeps_warm = true, .capacity_error_odds = 0.1, .lost_reply_odds = 0.02,
     .outage_gap_s = 6 * HOUR_S, .kill_gap_s = 3 * HOUR_S, .loses_machine = true,
     .refused_max = 0.04},
    {"turmoil", .quotas = {4, 2}, LATE, .keeps_warm = true, .capacity_error_odds = 0.1,
     .lost_reply_odds = 0.1, .outage_gap_s = HOUR_S, .kill_gap_s = HOUR_S / 2.0,
     .loses_machine = true, .hours = 4, .held_min = 0.9, .refused_max = 0.03},
    {"cost-32", .quotas = {32}, .has_cost_budget = true},
    {"cost-killed", .quotas = {4, 4}, .keeps_warm = true, .lost_reply_odds = 0.02,
     .kill_gap_s = 3 * HOUR_S, .has_cost_budget = true},
    {"cost-slowest-stops", .quotas = {32}, .instances = 2, .keeps_warm = true, .stop_s = {300, 300},
     .has_cost_budget = true},
};

static guint count_instances(const Scenario *scenario)
{
    guint count = 0;
    for (guint type = 0; type < TYPES_MAX; type++)
        count += scenario->quotas[type];
    return count;
}

static Spec *load(const Scenario *scenario, double hours)
{
    g_autoptr(GString) types = g_string_new(NULL), prices = g_string_new(NULL);
    for (guint type = 0; type < TYPES_MAX && scenario->quotas[type]; type++) {
        g_string_append_printf(types, "%s,", type_names[type]);
        g_string_append_printf(prices, "%g,", hourly_prices[type]);
    }
    g_autofree char *parallel =
        scenario->parallel ? g_strdup_printf("%u", scenario->parallel) : g_strdup("max");
    g_autofree char *budget =
        scenario->has_cost_budget
            ? g_strdup_printf("cost: %.0f", hours * count_instances(scenario) * draw((Span){1, 7}))
            : g_strdup_printf("time: %.0fs", hours * HOUR_S);
    g_autofree char *text = g_strdup_printf(
        "command: train\nminimize: loss\nparameters: {x: 0.0..1.0}\nsearch: random\nseed: 1\n"
        "stopping: asha\nmin_step: 3\nwait_timeout: 24h\ncode: none\nparallel: %s\nbudget: {%s}\n"
        "backend: {type: sagemaker, image: train, role: 'arn:aws:iam::123456789012:role/train',"
        " s3: 's3://bucket', instance_type: [%s], price_per_hour: [%s], instance_count: %u,"
        " spot: %s%s}",
        parallel, budget, types->str, prices->str, MAX(scenario->instances, 1),
        scenario->is_spot ? "true" : "false", scenario->keeps_warm ? ", keep_alive: 10m" : "");
    g_autoptr(GError) error = NULL;
    Spec *spec = spec_load(&(SpecSource){.path = "sim", .text = text}, &error);
    g_assert_no_error(error);
    return spec;
}

static Figures run(const Scenario *scenario, guint32 seed, double hours)
{
    clock_reset();
    world = (World){scenario,
                    seed,
                    g_rand_new_with_seed(seed),
                    event_base_new(),
                    .folder = g_dir_make_tmp("besom-sim-XXXXXX", NULL),
                    .measured_s = clock_steady_s(),
                    .stored = g_array_new(FALSE, TRUE, sizeof(Stored))};
    world.spec = load(scenario, hours);
    fleet_begin();
    g_assert_cmpint(tuner_run(), ==, scenario->has_cost_budget ? ENDING_COST : ENDING_TIME);
    promises_check_end();
    world.figures.cap_share =
        scenario->has_cost_budget ? fleet_bill() / world.spec->budget.cost : 0;

    fleet_end();
    for (guint i = 0; i < world.stored->len; i++)
        trial_record_free(g_array_index(world.stored, Stored, i).record);
    g_array_unref(world.stored);
    g_assert_true(tree_remove(world.folder, NULL));
    g_free(world.folder);
    spec_free(world.spec);
    event_base_free(world.loop);
    g_rand_free(world.luck);
    return world.figures;
}

static void test_scenario(const void *data)
{
    const Scenario *scenario = data;
    const char *chosen = g_getenv("BESOM_SAGEMAKER_SEEDS");
    Seeds seeds = seeds_chosen(chosen, 1);
    double hours = chosen ? DAY_HOURS : fmax(scenario->hours, 1), held_least = 1, refused_most = 0;
    Figures sum = {0};
    for (guint32 seed = seeds.first; seed < seeds.first + seeds.count; seed++) {
        g_test_message("seed %u", seed);
        Figures one = run(scenario, seed, hours);
        sum = (Figures){sum.held + one.held,           sum.usable + one.usable,
                        sum.training + one.training,   sum.n_creates + one.n_creates,
                        sum.n_refused + one.n_refused, fmax(sum.cap_share, one.cap_share)};
        held_least = fmin(held_least, one.held / one.usable);
        refused_most = fmax(refused_most, (double)one.n_refused / MAX(one.n_creates, 1));
    }
    double held = sum.held / sum.usable, refused = (double)sum.n_refused / sum.n_creates;
    g_test_message("%-18s held %.1f%% (worst %.1f%%), refused %u of %u = %.2f%% (worst %.2f%%), "
                   "training %.0f%%, cap %.2f%%",
                   scenario->name, 100 * held, 100 * held_least, sum.n_refused, sum.n_creates,
                   100 * refused, 100 * refused_most, 100 * sum.training / sum.usable,
                   100 * sum.cap_share);
    /* Learning takes some refusals, and one day's share of them varies by half. */
    bool must_learn = scenario->release_s.most || scenario->others;
    if (must_learn && hours < DAY_HOURS)
        return;
    double refused_max = scenario->refused_max ? scenario->refused_max : REFUSED_MAX;
    g_assert_cmpfloat(held, >=, scenario->held_min ? scenario->held_min : HELD_MIN);
    g_assert_cmpfloat(refused, <, refused_max * (seeds.count == 1 ? 2 : 1));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(scenarios); i++) {
        g_autofree char *path = g_strconcat("/sagemaker/", scenarios[i].name, NULL);
        g_test_add_data_func(path, &scenarios[i], test_scenario);
    }
    return g_test_run();
}
