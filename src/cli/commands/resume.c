#include "cli/dashboard.h"
#include "cli/drive.h"
#include "cli/sending.h"
#include "outpost/cluster/tuner.h"
#include "outpost/outpost.h"

#include <stdio.h>
#include <unistd.h>

/* A project that was moved took its besom-runs along, so the folder above that is where it went. */
static bool enter_directory(const Experiment *experiment, GError **error)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *local = g_build_filename(here, "besom-runs", experiment->name, NULL);
    if (g_str_equal(here, experiment->directory) ||
        (g_str_equal(local, experiment->folder) && access(experiment->directory, F_OK) != 0))
        return true;
    if (chdir(experiment->directory) != 0)
        return fail_errno(error, "cannot enter %s, where its trials run", experiment->directory);
    g_setenv("PWD", experiment->directory, TRUE);
    fprintf(stderr, "trials run in %s, as before\n", experiment->directory);
    return true;
}

static Spec *load_changed_spec(const Call *call, const Experiment *experiment, guint spent,
                               GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) settings = g_array_copy(call->settings);
    for (const char *const *key = (const char *[]){"cluster", "code", NULL}; *key; key++) {
        char *path = experiment->away ? tuner_own_path(experiment->away, *key) : NULL;
        g_ptr_array_add(paths, path);
        if (path)
            g_array_append_vals(settings, &(SpecSetting){*key, path}, 1);
    }
    SpecSource source = {
        .path = experiment->folder,
        .text = experiment->spec_yaml,
        .settings = (SpecSetting *)settings->data,
        .n_settings = settings->len,
    };
    g_autoptr(Spec) spec = spec_load(&source, error);
    if (spec && spec->budget.trials && spec->budget.trials < spent) {
        error_set(
            error, ERROR_MISTAKE,
            "--trials counts all trials, and %u have run already; for %u more give --trials %u",
            spent, spec->budget.trials, spent + spec->budget.trials);
        return NULL;
    }
    return g_steal_pointer(&spec);
}

/* A new --gpu-ids replaces what `besom gpu` changed. */
static bool names_gpus(const Call *call)
{
    for (guint i = 0; i < call->settings->len; i++)
        if (g_str_equal(g_array_index(call->settings, SpecSetting, i).flag, "gpu-ids"))
            return true;
    return false;
}

static int resume(const Call *call, GError **error)
{
    if (!dashboard_accompany(call, error))
        return ERROR_MISTAKE;
    g_autoptr(Experiment) experiment = call_open_experiment(call_argument(call, 0), error);
    Tally tally;
    if (!experiment || !experiment_tally(experiment, &tally, error))
        return ERROR_MISTAKE;
    /* When nothing ever worked, the fault was not in those points, and it may be mended by now. */
    bool reruns_failed = experiment->state == RUN_FAILED && tally.counts[TRIAL_DONE] == 0 &&
                         tally.counts[TRIAL_PRUNED] == 0;
    g_autoptr(Spec) spec = load_changed_spec(
        call, experiment, reruns_failed ? 0 : tally.spent + tally.counts[TRIAL_PAUSED], error);
    if (!spec || !enter_directory(experiment, error) || !spec_check_command(spec, error))
        return ERROR_MISTAKE;
    if (call_flag(call, "remote") || outpost_is_needed(spec) ||
        (experiment->away && !call_flag(call, "local")))
        return sending_resume(call, experiment, spec, error);
    g_autoptr(GPtrArray) lessons = experiment_lessons(experiment, error);
    if (!lessons || (experiment->away && !outpost_recall(experiment, error)))
        return ERROR_FAILED;
    g_autofree char *folder = g_strdup(experiment->folder);
    g_autofree char *gpu_changes = names_gpus(call) ? NULL : g_strdup(experiment->gpu_changes);
    double elapsed_s = experiment->elapsed_s;
    g_clear_pointer(&experiment, experiment_free); /* a database must not be open across a fork */

    g_autoptr(Capacity) capacity = drive_prepare(call, spec, gpu_changes, error);
    RunSetup setup = {.spec = spec,
                      .folder = folder,
                      .capacity = capacity,
                      .lessons = lessons,
                      .is_resumed = true,
                      .reruns_failed = reruns_failed,
                      .elapsed_s = elapsed_s};
    return capacity ? drive(call, setup, error) : ERROR_CAPACITY;
}

const Command command_resume = {
    .name = "resume",
    .usage = "[NAME] [flags]",
    .summary = "Go on after a stop or a crash, or extend a finished run",
    .examples = "  besom resume                        the newest experiment, where it left off\n"
                "  besom resume digits --trials 100    on to 100 trials in all\n",
    .flags = (const Flag[]){FLAG_DETACH,
                            FLAG_REMOTE,
                            {"local", 0, NULL, "Run the tuner here, though the last was remote"},
                            FLAG_UI,
                            FLAG_QUIET,
                            {0}},
    .arguments_max = 1,
    .settings =
        (const char *const[]){"trials", "time", "cost", "target", "parallel", "cpus", "gpus",
                              "memory", "gpu-memory", "gpu-ids", "wait-timeout", "retries",
                              "trial-timeout", "grace", "keep-checkpoints", NULL},
    .run = resume,
};
