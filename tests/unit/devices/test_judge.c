#include "devices/judge.h"

#define MB ((gint64)1 << 20)
#define GB ((gint64)1 << 30)
#define TOTAL (80 * GB)
#define JOB(size) .pid = 4242, .bytes = (size), .computes = true, .user = "ann"

static const Gpu idle = {.memory_others = 400 * MB, .others = "pid 7 (400 MB)"};

typedef struct {
    const char *name;
    GpuCondition condition;
    const char *others; /* NULL: not checked */
    Tenant tenants[3];
    gint64 unlisted;
    Sighting sighting;
    Situation situation;
    gint64 untraced;
} Case;

static const Case cases[] = {
    {"empty", GPU_FREE, "", .unlisted = 0},
    {"job", GPU_TAKEN, "pid 4242 (ann, 20 GB)", .tenants = {{JOB(20 * GB)}}},
    {"small-process", GPU_FREE, "pid 4242 (ann, 400 MB)", .tenants = {{JOB(400 * MB)}}},
    {"small-ones-add-up", GPU_TAKEN, "pid 4242 (ann, 500 MB), pid 4242 (ann, 400 MB) and 1 more",
     .tenants = {{JOB(300 * MB)}, {JOB(500 * MB)}, {JOB(400 * MB)}}},
    {"unsized", GPU_TAKEN, "pid 4242 (ann, size unknown)", .tenants = {{JOB(-1)}}},
    {"game", GPU_FREE, "pid 7 (6 GB)", .tenants = {{.pid = 7, .bytes = 6 * GB, .draws = true}},
     .sighting.busy_percent = 99},
    {"small-and-busy", GPU_TAKEN, .tenants = {{JOB(400 * MB)}}, .sighting.busy_percent = 20},
    {"busy-browser", GPU_FREE, .tenants = {{JOB(400 * MB), .draws = true}},
     .sighting.busy_percent = 50},
    {"busy-with-our-trial", GPU_FREE, .tenants = {{JOB(400 * MB)}}, .sighting.busy_percent = 99,
     .situation.at_claim = &idle},
    {"busy-after-our-trial", GPU_FREE, .tenants = {{JOB(400 * MB)}}, .sighting.busy_percent = 99,
     .situation.was_just_ours = true},
    {"locked", GPU_TAKEN, "another besom", .situation.holder = "another besom"},
    {"unseen", GPU_TAKEN, "an unseen process (20 GB)", .unlisted = 20 * GB},
    {"driver-overhead", GPU_FREE, "", .unlisted = 1500 * MB},
    {"exclusive", GPU_TAKEN, .tenants = {{JOB(MB)}}, .sighting.is_exclusive = true},
    {"our-mps-server", GPU_FREE, .tenants = {{JOB(30 * MB), .role = ROLE_MPS_SERVER}},
     .sighting = {.is_exclusive = true, .busy_percent = 99}},
    {"our-trial", GPU_FREE, "", .tenants = {{JOB(20 * GB), .role = ROLE_TRIAL}},
     .situation = {.at_claim = &idle, .has_traced = true}},
    {"our-unsized-trial", GPU_FREE, "", .tenants = {{JOB(-1), .role = ROLE_TRIAL}},
     .unlisted = 9 * GB, .situation = {.at_claim = &idle, .has_traced = true}, .untraced = 9 * GB},
    {"leftover", GPU_TAKEN, "pid 4242 (left by trial 3, 500 MB)",
     .tenants = {{JOB(500 * MB), .role = ROLE_LEFTOVER, .trial = 3}}},
    {"intruder", GPU_TAKEN, .tenants = {{JOB(20 * GB)}}, .situation.at_claim = &idle},
    {"container/host-pids", GPU_FREE, "pid 7 (400 MB)", .tenants = {{JOB(20 * GB)}},
     .unlisted = 400 * MB, .situation = {.at_claim = &idle, .is_in_container = true},
     .untraced = 20 * GB},
    {"container/no-list", GPU_FREE, .unlisted = 20 * GB + 400 * MB, .situation.at_claim = &idle,
     .untraced = 20 * GB},
    {"container/no-trial", GPU_TAKEN, .tenants = {{JOB(20 * GB)}},
     .situation.is_in_container = true},
    {"container/pids-proved-ours", GPU_TAKEN, .unlisted = 20 * GB,
     .situation = {.at_claim = &idle, .is_in_container = true, .has_traced = true}},
    {"lost", GPU_LOST, "GPU is lost", .sighting.fault = "GPU is lost"},
};

static void test_case(const void *data)
{
    const Case *given = data;
    g_autoptr(GArray) tenants = g_array_new(FALSE, FALSE, sizeof(Tenant));
    Sighting sighting = given->sighting;
    gint64 of_trials = 0;
    sighting.held = given->unlisted;
    for (size_t i = 0; i < G_N_ELEMENTS(given->tenants) && given->tenants[i].pid; i++) {
        const Tenant *tenant = &given->tenants[i];
        g_array_append_vals(tenants, tenant, 1);
        sighting.held += MAX(tenant->bytes, 0);
        of_trials += tenant->role == ROLE_TRIAL ? MAX(tenant->bytes, 0) : 0;
    }
    sighting.tenants = tenants;
    sighting.total = TOTAL;
    sighting.free = TOTAL - sighting.held;

    Gpu gpu = {.memory_total = TOTAL};
    judge_gpu(&sighting, &given->situation, &gpu);
    g_assert_cmpint(gpu.condition, ==, given->condition);
    if (given->others)
        g_assert_cmpstr(gpu.others, ==, given->others);
    g_assert_cmpint(gpu.memory_untraced, ==, given->untraced);
    g_assert_cmpint(gpu.memory_free + gpu.memory_others + gpu.memory_untraced + of_trials, ==,
                    TOTAL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/judge/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_case);
    }
    return g_test_run();
}
