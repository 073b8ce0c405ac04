#include "fleet/plan.h"

#include <math.h>

#define GIB 0x1p30
#define SHAPE(cpus, gpus, gib) ((Shape){{cpus, gpus, (gib)*GIB}})
#define TYPE(cpus, gpus, gib, price) ((PlanType){SHAPE(cpus, gpus, gib), price, 1000, false})

enum { DEMANDS_MAX = 60, BUNDLES_MAX = 3, ROOMS_MAX = 40, TYPES_MAX = 8 };

typedef struct {
    PlanInput input;
    PlanDemand demands[DEMANDS_MAX];
    PlanBundle bundles[DEMANDS_MAX][BUNDLES_MAX];
    Shape rooms[ROOMS_MAX];
    PlanType types[TYPES_MAX];
} Case;

static Case *case_new(void)
{
    Case *c = g_new0(Case, 1);
    c->input = (PlanInput){c->demands, 0, c->rooms, 0, c->types, 0, 1000, INFINITY};
    return c;
}

static void add_bundle(Case *c, guint count, Shape each)
{
    guint last = c->input.n_demands - 1;
    c->bundles[last][c->demands[last].n_bundles++] = (PlanBundle){count, each};
}

static void add_trials(Case *c, guint count, Shape each)
{
    c->demands[c->input.n_demands] = (PlanDemand){count, c->bundles[c->input.n_demands], 0};
    c->input.n_demands++;
    add_bundle(c, 1, each);
}

static bool is_within(const Shape *part, const Shape *whole)
{
    for (guint kind = 0; kind < SHAPE_KINDS; kind++)
        if (part->of[kind] > whole->of[kind] * (1 + 1e-8))
            return false;
    return true;
}

static bool fits_without_gpus(const PlanInput *input, const Shape *each)
{
    for (const PlanType *type = input->types; type < input->types + input->n_types; type++)
        if (type->shape.of[SHAPE_GPUS] == 0 && is_within(each, &type->shape))
            return true;
    return false;
}

/* Tries every way to give each process, the largest first, its share or its whole GPUs. */
static bool gpus_suffice(const double *takes, guint n_takes, double *gpus, guint n_gpus)
{
    for (guint gpu = 0; n_takes > 0 && gpu < n_gpus; gpu++) {
        bool was_tried = false;
        for (guint other = 0; other < gpu; other++)
            was_tried |= fabs(gpus[other] - gpus[gpu]) < 1e-9;
        if (was_tried || gpus[gpu] < *takes - 1e-9)
            continue;
        gpus[gpu] -= *takes;
        if (gpus_suffice(takes + 1, n_takes - 1, gpus, n_gpus))
            return true;
        gpus[gpu] += *takes;
    }
    return n_takes == 0;
}

static int compare_falling(const void *a, const void *b)
{
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

static void check_machine(const PlanInput *input, const PlanPlacement *first,
                          const PlanPlacement *end)
{
    const Shape *has =
        first->type < 0 ? &input->rooms[first->machine] : &input->types[first->type].shape;
    Shape taken = {0};
    g_autoptr(GArray) takes = g_array_new(FALSE, FALSE, sizeof(double));
    bool has_right_to_gpus = false;
    for (const PlanPlacement *at = first; at < end; at++) {
        for (guint kind = 0; kind < SHAPE_KINDS; kind++)
            taken.of[kind] += at->count * at->each->of[kind];
        double gpus = at->each->of[SHAPE_GPUS], share = MIN(gpus, 1);
        for (guint i = 0; i < at->count * (guint)ceil(gpus); i++)
            g_array_append_val(takes, share);
        has_right_to_gpus |= !fits_without_gpus(input, at->each);
    }
    g_assert_true(is_within(&taken, has));
    g_assert_true(first->type < 0 || has->of[SHAPE_GPUS] == 0 || has_right_to_gpus);
    double gpus[16];
    for (guint gpu = 0; gpu < G_N_ELEMENTS(gpus); gpu++)
        gpus[gpu] = CLAMP(has->of[SHAPE_GPUS] - gpu, 0, 1);
    g_array_sort(takes, compare_falling);
    g_assert_true(gpus_suffice((double *)takes->data, takes->len, gpus, G_N_ELEMENTS(gpus)));
}

/* The processes of that shape are exactly those of the trials that are said to be served. */
static void check_whole_trials(const PlanInput *input, const FleetPlan *plan,
                               const GArray *placements, const Shape *shape)
{
    gint64 balance = 0;
    for (guint i = 0; i < input->n_demands; i++) {
        const PlanDemand *demand = &input->demands[i];
        g_assert_cmpuint(plan->unserved[i], <=, demand->count);
        for (const PlanBundle *at = demand->bundles; at < demand->bundles + demand->n_bundles; at++)
            if (is_within(&at->each, shape) && is_within(shape, &at->each))
                balance += (gint64)(demand->count - plan->unserved[i]) * at->count;
    }
    for (guint i = 0; i < placements->len; i++) {
        const PlanPlacement *at = &g_array_index(placements, PlanPlacement, i);
        balance -= is_within(at->each, shape) && is_within(shape, at->each) ? at->count : 0;
    }
    g_assert_cmpint(balance, ==, 0);
}

static FleetPlan checked_plan(const Case *c)
{
    const PlanInput *input = &c->input;
    g_autoptr(GArray) placements = g_array_new(FALSE, FALSE, sizeof(PlanPlacement));
    FleetPlan plan = fleet_plan_placed(input, placements);
    guint counts[TYPES_MAX] = {0}, n_bought = 0;
    bool is_used[ROOMS_MAX] = {0};
    for (guint first = 0, end = 0; first < placements->len; first = end) {
        const PlanPlacement *all = (PlanPlacement *)placements->data;
        while (end < placements->len && all[end].machine == all[first].machine)
            end++;
        check_machine(input, all + first, all + end);
        if (all[first].type < 0) {
            g_assert_false(is_used[all[first].machine]);
            is_used[all[first].machine] = true;
        } else {
            counts[all[first].type]++;
        }
    }
    double price = 0;
    for (guint type = 0; type < input->n_types; type++) {
        g_assert_cmpuint(plan.counts[type], ==, counts[type]);
        g_assert_cmpuint(counts[type], <=, c->types[type].is_short ? 0 : c->types[type].most);
        price += counts[type] * c->types[type].price;
        n_bought += counts[type];
    }
    g_assert_cmpuint(n_bought, <=, input->most);
    g_assert_cmpfloat_with_epsilon(plan.price, price, 1e-9);
    g_assert_cmpfloat(price, <=, input->price_max + 1e-9);
    for (guint room = 0; room < input->n_rooms; room++)
        g_assert_true(plan.is_used[room] == is_used[room]);
    for (guint i = 0; i < input->n_demands; i++)
        for (guint bundle = 0; bundle < c->demands[i].n_bundles; bundle++)
            check_whole_trials(input, &plan, placements, &c->bundles[i][bundle].each);
    return plan;
}

/* `expected` is the machines of each type, a slash, and the unserved of each demand. */
static void assert_plan(const Case *c, const char *expected)
{
    g_auto(FleetPlan) plan = checked_plan(c);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint type = 0; type < c->input.n_types; type++)
        g_string_append_printf(text, "%u ", plan.counts[type]);
    g_string_append_c(text, '/');
    for (guint i = 0; i < c->input.n_demands; i++)
        g_string_append_printf(text, " %u", plan.unserved[i]);
    g_assert_cmpstr(text->str, ==, expected);
}

static void test_from_zero(void)
{
    g_autofree Case *c = case_new();
    assert_plan(c, "/");
    c->rooms[c->input.n_rooms++] = SHAPE(2, 0, 8);
    c->types[c->input.n_types++] = TYPE(64, 16, 700, 14);
    add_trials(c, 10, SHAPE(1, 1, 0));
    assert_plan(c, "1 / 0");
    add_trials(c, 2, SHAPE(1, 17, 0));
    assert_plan(c, "1 / 0 2");
}

static void test_all_at_once(void)
{
    g_autofree Case *c = case_new();
    c->types[c->input.n_types++] = TYPE(2, 0, 8, 1);
    c->input.most = 3;
    add_trials(c, 100, SHAPE(2, 0, 0));
    assert_plan(c, "3 / 97");
    c->input.price_max = 2;
    assert_plan(c, "2 / 98");
    c->demands[0].count = G_MAXUINT;
    c->bundles[0][0].each = SHAPE(0, 0, 0);
    assert_plan(c, "1 / 0");
}

static void test_cheapest_mix(void)
{
    g_autofree Case *c = case_new();
    c->types[c->input.n_types++] = TYPE(4, 0, 16, 1.2);
    c->types[c->input.n_types++] = TYPE(16, 0, 64, 4);
    add_trials(c, 201, SHAPE(4, 0, 0));
    assert_plan(c, "1 50 / 0");
    c->types[1].most = 10;
    assert_plan(c, "161 10 / 0");
}

static void test_riders_choose_the_type(void)
{
    g_autofree Case *c = case_new();
    c->types[c->input.n_types++] = TYPE(8, 0, 64, 0.45);
    c->types[c->input.n_types++] = TYPE(8, 1, 32, 0.8);
    c->types[c->input.n_types++] = TYPE(32, 4, 244, 4);
    add_trials(c, 120, SHAPE(1, 1, 2));
    add_trials(c, 90, SHAPE(8, 0, 12));
    assert_plan(c, "0 0 30 / 0 0");
}

static void test_no_gpus_for_cpu_work(void)
{
    g_autofree Case *c = case_new();
    c->types[c->input.n_types++] = TYPE(4, 0, 16, 5);
    c->types[c->input.n_types++] = TYPE(8, 1, 16, 1);
    c->types[c->input.n_types++] = TYPE(96, 8, 999, 30);
    add_trials(c, 3, SHAPE(4, 0, 0));
    assert_plan(c, "3 0 0 / 0");
    c->types[0].is_short = true;
    assert_plan(c, "0 0 0 / 3");
    add_trials(c, 1, SHAPE(1, 1, 0));
    assert_plan(c, "0 1 0 / 2 0");
    add_trials(c, 1, SHAPE(8, 0, 0));
    assert_plan(c, "0 2 0 / 2 0 0");
}

static void test_shares_do_not_add_up(void)
{
    g_autofree Case *c = case_new();
    c->types[c->input.n_types++] = TYPE(64, 2, 16, 1);
    add_trials(c, 3, SHAPE(1, 0.6, 0));
    assert_plan(c, "2 / 0");
    c->rooms[c->input.n_rooms++] = SHAPE(8, 0.7, 1);
    assert_plan(c, "1 / 0");
    add_trials(c, 2, SHAPE(1, 0.4, 0));
    assert_plan(c, "1 / 0 0");
}

static void test_whole_trials_in_order(void)
{
    g_autofree Case *c = case_new();
    c->types[c->input.n_types++] = TYPE(4, 0, 16, 1);
    c->input.most = 3;
    add_trials(c, 5, SHAPE(1, 0, 0));
    add_bundle(c, 4, SHAPE(1, 0, 0));
    add_trials(c, 1, SHAPE(4, 0, 0));
    add_trials(c, 9, SHAPE(0.1, 0, 0));
    assert_plan(c, "3 / 3 1 0");
    c->input.most = 1;
    c->input.n_demands = 1;
    assert_plan(c, "0 / 5");
}

static double pick(GRand *random, const double *values, gint32 count)
{
    return values[g_rand_int_range(random, 0, count)];
}
#define PICK(...)                                                                                  \
    pick(random, (double[]){__VA_ARGS__}, sizeof(double[]){__VA_ARGS__} / sizeof(double))

static Shape draw_process(GRand *random)
{
    Shape each = SHAPE(PICK(0, 0.1, 1, 1, 2, 3, 4, 12), PICK(0, 0, 0, 0, 0.25, 0.3, 0.6, 1, 1, 2),
                       PICK(0, 1, 3.3, 8, 30));
    each.of[SHAPE_KINDS - 1] = PICK(0, 0, 0, 0, 0, 0, 1);
    return each;
}

static Shape draw_machine(GRand *random)
{
    Shape has = SHAPE(PICK(2, 4, 8, 16, 48), PICK(0, 0, 0, 1, 2, 4), PICK(4, 16, 33, 128));
    has.of[SHAPE_KINDS - 1] = PICK(0, 0, 2);
    return has;
}

static Case *draw_case(guint seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Case *c = case_new();
    for (guint count = (guint)PICK(0, 1, 2, 3, 5, TYPES_MAX); count > 0; count--)
        c->types[c->input.n_types++] =
            (PlanType){draw_machine(random), PICK(0.1, 0.35, 1, 1, 4),
                       (guint)PICK(0, 1, 3, 1000, G_MAXUINT), PICK(0, 0, 0, 0, 1)};
    for (guint count = (guint)PICK(0, 0, 1, 3, ROOMS_MAX); count > 0; count--) {
        c->rooms[c->input.n_rooms] = draw_machine(random);
        c->rooms[c->input.n_rooms++].of[SHAPE_GPUS] *= PICK(1, 1, 0.4);
    }
    for (guint count = (guint)PICK(1, 2, 3, 6, DEMANDS_MAX); count > 0; count--) {
        add_trials(c, (guint)PICK(0, 1, 1, 2, 5, 30), draw_process(random));
        for (guint more = (guint)PICK(0, 0, 0, 1, 2); more > 0; more--)
            add_bundle(c, (guint)PICK(0, 1, 4), draw_process(random));
    }
    c->input.most = (guint)PICK(0, 1, 4, 30, G_MAXUINT, G_MAXUINT);
    c->input.price_max = PICK(0, 1, 7, INFINITY, INFINITY, INFINITY);
    return c;
}

static bool can_be_bought(const PlanInput *input, const Shape *each)
{
    for (const PlanType *type = input->types; type < input->types + input->n_types; type++)
        if (is_within(each, &type->shape) && type->most == G_MAXUINT && !type->is_short &&
            (type->shape.of[SHAPE_GPUS] == 0 || !fits_without_gpus(input, each)))
            return input->most == G_MAXUINT && isinf(input->price_max);
    return false;
}

static void test_random_plans_hold(void)
{
    for (guint seed = 0; seed < (g_test_thorough() ? 20000 : 500); seed++) {
        g_test_message("seed %u", seed);
        g_autofree Case *c = draw_case(seed);
        g_auto(FleetPlan) plan = checked_plan(c);
        for (guint i = 0; i < c->input.n_demands; i++) {
            bool has_no_obstacle = true;
            for (guint bundle = 0; bundle < c->demands[i].n_bundles; bundle++)
                has_no_obstacle &= can_be_bought(&c->input, &c->bundles[i][bundle].each);
            g_assert_true(!has_no_obstacle || plan.unserved[i] == 0);
        }
        if (seed % 10 == 0) {
            g_auto(FleetPlan) again = fleet_plan(&c->input);
            g_assert_cmpmem(again.counts, c->input.n_types * sizeof(guint), plan.counts,
                            c->input.n_types * sizeof(guint));
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/plan/from-zero", test_from_zero);
    g_test_add_func("/plan/all-at-once", test_all_at_once);
    g_test_add_func("/plan/cheapest-mix", test_cheapest_mix);
    g_test_add_func("/plan/riders-choose-the-type", test_riders_choose_the_type);
    g_test_add_func("/plan/no-gpus-for-cpu-work", test_no_gpus_for_cpu_work);
    g_test_add_func("/plan/shares-do-not-add-up", test_shares_do_not_add_up);
    g_test_add_func("/plan/whole-trials-in-order", test_whole_trials_in_order);
    g_test_add_func("/plan/random-plans-hold", test_random_plans_hold);
    return g_test_run();
}
