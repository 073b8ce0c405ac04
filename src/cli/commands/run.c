#include "cli/dashboard.h"
#include "cli/drive.h"
#include "cli/python_host.h"
#include "cli/sending.h"
#include "lessons/lessons.h"
#include "outpost/outpost.h"

static int run(const Call *call, GError **error)
{
    g_autoptr(Spec) spec = call_load_spec(call, error);
    if (spec && python_host_is_calling(call) && !python_host_admit(call, spec, error))
        return ERROR_MISTAKE;
    g_autoptr(GPtrArray) lessons = spec ? lessons_gather(spec, error) : NULL;
    if (!lessons || !dashboard_accompany(call, error))
        return ERROR_MISTAKE;
    if (call_flag(call, "remote") || outpost_is_needed(spec))
        return sending_run(call, spec, lessons, error);
    g_autoptr(Capacity) capacity = drive_prepare(call, spec, NULL, error);
    if (!capacity)
        return ERROR_MISTAKE;
    g_autofree char *folder = call_make_folder(call, spec, error);
    RunSetup setup = {.spec = spec, .folder = folder, .capacity = capacity, .lessons = lessons};
    return folder ? drive(call, setup, error) : ERROR_FAILED;
}

const Command command_run = {
    .name = "run",
    .usage = "[FILE] [flags] [-- COMMAND...]",
    .summary = "Start an experiment",
    .examples =
        "  besom run --minimize val_loss --trials 50 \\\n"
        "      -p lr=log:1e-5..1e-1 -p layers=1..4 -p act=relu,tanh -- python train.py\n"
        "  besom run digits.yaml --time 2h -j 4\n"
        "  besom run --maximize auc -p depth=2..10 -- ./fit -d {depth} -o {trial_dir}/model\n",
    .flags = (const Flag[]){FLAG_DETACH, FLAG_REMOTE, FLAG_UI, FLAG_QUIET, {0}},
    .arguments_max = 1,
    .defines_experiment = true,
    .run = run,
};

const Command command_run_for_python = {
    .name = "run-for-python",
    .usage = "FILE [flags]",
    .summary = "Start an experiment for besom.tune",
    .examples = "",
    .flags = (const Flag[]){{"caller", 0, "PID", "The parent, with which the run ends"},
                            {"function", 0, "NAME", "What to call the experiment after"},
                            {"function-fd", 0, "N", "The descriptor of the pickled function"},
                            FLAG_QUIET,
                            {0}},
    .arguments_max = 1,
    .defines_experiment = true,
    .run = run,
};
