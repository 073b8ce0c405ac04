/* The whole of devices.h, against the stand-in for NVML. */
#include "devices/devices.h"
#include "devices/lock.h"

#include <glib/gstdio.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define GB ((gint64)1 << 30)
#define STRANGER "pid-4999999" /* beyond any real one */
enum { PATIENCE_MS = 20000 };

static const char *state_folder;

static void put(const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(state_folder, name, NULL);
    g_autofree char *draft = g_build_filename(state_folder, "draft", NULL);
    g_assert_true(g_file_set_contents(draft, text, -1, NULL) && g_rename(draft, path) == 0);
}

static void put_gpu(const char *name, const char *keys)
{
    g_autofree char *uuid = g_uuid_string_random();
    g_autofree char *text = g_strdup_printf("%s uuid=GPU-%s", keys, uuid);
    put(name, text);
}

static void clear_state(void)
{
    g_autoptr(GDir) folder = g_dir_open(state_folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(state_folder, name, NULL);
        g_remove(path);
    }
    g_unsetenv("CUDA_VISIBLE_DEVICES");
}

static Devices *open_watched(void)
{
    Devices *devices = devices_open(true);
    g_assert_true(devices_watch(devices, NULL));
    return devices;
}

static const Survey *next_survey(Devices *devices)
{
    devices_end_survey(devices);
    struct pollfd news = {.fd = devices_fd(devices), .events = POLLIN};
    g_assert_cmpint(poll(&news, 1, PATIENCE_MS), ==, 1);
    return devices_take_survey(devices);
}

static const Survey *next_answer(Devices *devices)
{
    const Survey *survey;
    while (!(survey = next_survey(devices))->answers->len)
        continue;
    return survey;
}

static bool claim(Devices *devices, guint trial, GpuSet gpus)
{
    devices_claim(devices, trial, gpus);
    const Answer *answer = &g_array_index(next_answer(devices)->answers, Answer, 0);
    g_assert_true(answer->is_claim && answer->trial == trial);
    g_assert_cmpuint(answer->locks->len, ==, answer->is_granted ? __builtin_popcountll(gpus) : 0);
    return answer->is_granted;
}

static const Usage *recheck(Devices *devices, guint trial)
{
    devices_recheck(devices, trial);
    const GArray *usages = next_answer(devices)->usages;
    g_assert_cmpuint(usages->len, ==, 1);
    return &g_array_index(usages, Usage, 0);
}

static const Gpu *gpu_at(const Devices *devices, guint index)
{
    return &devices_machine(devices)->gpus[index];
}

static void await_condition(Devices *devices, guint index, GpuCondition condition)
{
    while (gpu_at(devices, index)->condition != condition)
        next_survey(devices);
}

static void check_visible(const Devices *devices, GpuSet set, const char *expected)
{
    g_autofree char *value = devices_visible_value(devices, set, false);
    g_assert_cmpstr(value, ==, expected);
}

static void test_listing(void)
{
    clear_state();
    put_gpu("gpu-0", "error=4");
    put_gpu("gpu-1", "total=24G reserved=2G mode=3");
    put_gpu("gpu-2", "");
    put_gpu("gpu-2.0", "total=10G");
    put_gpu("gpu-2.1", "total=20G");
    put_gpu("gpu-3", "error=15");
    put_gpu("gpu-4", "total=0");
    put_gpu("gpu-5", "mode=2");
    g_setenv("CUDA_VISIBLE_DEVICES", "0,1", TRUE);
    g_autoptr(Devices) devices = devices_open(true);

    g_autoptr(GString) seen = g_string_new(NULL);
    for (guint i = 0; i < devices_machine(devices)->n_gpus; i++) {
        const Gpu *gpu = gpu_at(devices, i);
        g_string_append_printf(
            seen, "%s %c %d%s%s; ", gpu->id, "FTSL"[gpu->condition], (int)(gpu->memory_free / GB),
            gpu -> is_exclusive ? " exclusive" : "", gpu->is_hidden ? " hidden" : "");
    }
    g_assert_cmpstr(seen->str, ==,
                    "0 F 22 exclusive; 1.0 F 10; 1.1 F 20; 2 L 0 hidden; 3 F 0 hidden; "
                    "4 L 0 hidden; ");
    check_visible(devices, GPU_BIT(0), gpu_at(devices, 0)->uuid);
}

static void test_failing_driver(void)
{
    clear_state();
    put("driver", "error=18");
    g_autoptr(Devices) devices = devices_open(true);
    g_assert_nonnull(strstr(devices_remark(devices), "version mismatch"));
    g_setenv("CUDA_VISIBLE_DEVICES", "", TRUE);
    g_autoptr(Devices) blinkered = devices_open(true);
    g_assert_null(devices_remark(blinkered));
}

static void test_strangers_and_loss(void)
{
    clear_state();
    put_gpu("gpu-0", "");
    put_gpu("gpu-1", "");
    put("gpu-0-" STRANGER, "stays=1 bytes=400M kind=compute+graphics");
    g_autoptr(Devices) devices = open_watched();
    check_visible(devices, 3, "0,1");

    put("gpu-1-" STRANGER, "stays=1 bytes=20G kind=mps");
    g_assert_false(claim(devices, 1, 3));
    g_assert_cmpstr(gpu_at(devices, 0)->others, ==, "pid 4999999 (400 MB)");
    g_assert_cmpstr(gpu_at(devices, 1)->others, ==, "pid 4999999 (20 GB)");
    g_assert_null(lock_holder(gpu_at(devices, 0)->uuid));
    put("gpu-1-" STRANGER, "");
    await_condition(devices, 1, GPU_FREE);
    g_assert_true(claim(devices, 1, 3));

    put("gpu-0", "error=15");
    await_condition(devices, 0, GPU_LOST);
    check_visible(devices, GPU_BIT(1), gpu_at(devices, 1)->uuid);
}

static void test_rivals(void)
{
    clear_state();
    put_gpu("gpu-0", "");
    g_autoptr(Devices) first = open_watched();
    g_autoptr(Devices) second = open_watched();
    g_assert_true(claim(first, 1, 1));
    g_assert_true(claim(first, 2, 1));
    g_assert_false(claim(second, 1, 1));
    g_assert_cmpint(gpu_at(second, 0)->condition, ==, GPU_TAKEN);

    devices_on_ended(first, 1);
    devices_on_ended(first, 2);
    g_assert_true(claim(first, 3, 1)); /* though the last survey's copy was still open */
    devices_on_ended(first, 3);
    devices_end_survey(first);
    await_condition(second, 0, GPU_FREE);
    g_assert_true(claim(second, 1, 1));
}

static void test_own_trial(void)
{
    clear_state();
    put_gpu("gpu-0", "");
    g_autoptr(Devices) devices = open_watched();
    g_assert_true(claim(devices, 5, 1));

    GPid root;
    int in, out;
    char *argv[] = {"sh", "-c",
                    "sh -c 'echo stays=1 bytes=6G >$NVML_STANDIN_STATE/gpu-0-pid-$$;"
                    " echo $$; read end'; :",
                    NULL};
    g_assert_true(g_spawn_async_with_pipes(NULL, argv, NULL,
                                           G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                                           NULL, &root, &in, &out, NULL, NULL));
    devices_on_started(devices, 5, root);
    char pid[16] = "";
    g_assert_cmpint(read(out, pid, sizeof pid - 1), >, 0);
    g_assert_cmpint(recheck(devices, 5)->gpu_memory, ==, 6 * GB);
    g_assert_cmpint(gpu_at(devices, 0)->condition, ==, GPU_FREE);

    devices_set_eager(devices, true);
    const Survey *survey;
    while (!(survey = next_survey(devices))->has_memory)
        continue;
    g_assert_cmpint(g_array_index(survey->usages, Usage, 0).memory, >, 0);
    g_assert_cmpint(g_array_index(survey->usages, Usage, 0).gpu_memory, ==, 6 * GB);

    close(in);
    close(out);
    waitpid(root, NULL, 0);
    devices_on_ended(devices, 5);
    g_assert_false(claim(devices, 6, 1));
    g_assert_nonnull(strstr(gpu_at(devices, 0)->others, "(left by trial 5, 6 GB)"));
    g_autofree char *name = g_strconcat("gpu-0-pid-", g_strchomp(pid), NULL);
    put(name, "bytes=6G");
    await_condition(devices, 0, GPU_FREE);
}

static void test_unlisted_processes(void)
{
    clear_state();
    put_gpu("gpu-0", "unlisted=1");
    g_autoptr(Devices) devices = open_watched();
    g_assert_true(claim(devices, 1, 1));
    devices_on_started(devices, 1, getpid());
    put("gpu-0-" STRANGER, "stays=1 bytes=6G");
    g_assert_cmpint(recheck(devices, 1)->gpu_memory, ==, 6 * GB);

    g_assert_true(claim(devices, 2, 1));
    g_assert_cmpint(gpu_at(devices, 0)->memory_untraced, ==, 6 * GB);
    devices_on_ended(devices, 1);
    devices_on_ended(devices, 2);
    g_assert_false(claim(devices, 3, 1));
    g_assert_cmpstr(gpu_at(devices, 0)->others, ==, "an unseen process (6 GB)");
}

/* Its thread outlives it, so it comes last. */
static void test_hang(void)
{
    clear_state();
    put_gpu("gpu-0", "");
    g_autoptr(Devices) devices = open_watched();
    put("driver", "hang=1");
    devices_claim(devices, 1, 1);
    while (devices_stuck_s(devices) < 0.05)
        g_usleep(G_TIME_SPAN_MILLISECOND);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    state_folder = g_dir_make_tmp(NULL, NULL);
    g_setenv("NVML_STANDIN_STATE", state_folder, TRUE);
    g_test_add_func("/watch/listing", test_listing);
    g_test_add_func("/watch/failing-driver", test_failing_driver);
    g_test_add_func("/watch/strangers-and-loss", test_strangers_and_loss);
    g_test_add_func("/watch/rivals", test_rivals);
    g_test_add_func("/watch/own-trial", test_own_trial);
    g_test_add_func("/watch/unlisted-processes", test_unlisted_processes);
    g_test_add_func("/watch/hang", test_hang);
    int status = g_test_run();
    clear_state();
    g_rmdir(state_folder);
    return status;
}
