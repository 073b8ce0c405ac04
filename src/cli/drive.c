#include "cli/drive.h"

#include "base/number.h"
#include "base/text.h"
#include "cli/detach.h"
#include "cli/python_host.h"
#include "cli/show/describe.h"
#include "cli/show/edges.h"
#include "cli/show/failure.h"
#include "cli/show/progress.h"
#include "cli/show/results.h"
#include "cli/show/savings.h"
#include "lessons/lessons.h"
#include "outpost/outpost.h"
#include "runner/result.h"
#include "store/home.h"

#include <signal.h>
#include <unistd.h>

enum { DRIVER_PATIENCE_S = 3, FRONT_SHOWN_MAX = 20 };

typedef struct {
    GAsyncQueue *opened;
    double timeout_s;
} Vigil;

/* A call to a sick driver cannot be taken back, so another thread speaks up, and ends the wait. */
static void *keep_vigil(void *data)
{
    const Vigil *vigil = data;
    double quiet_s =
        vigil->timeout_s ? MIN(vigil->timeout_s, DRIVER_PATIENCE_S) : DRIVER_PATIENCE_S;
    if (g_async_queue_timeout_pop(vigil->opened, (guint64)(quiet_s * G_USEC_PER_SEC)))
        return NULL;
    fputs("besom: waiting for the GPU driver to answer; --gpus 0 does without it\n", stderr);
    guint64 rest_us = (guint64)(MAX(vigil->timeout_s - quiet_s, 0) * G_USEC_PER_SEC);
    if (vigil->timeout_s && !g_async_queue_timeout_pop(vigil->opened, rest_us)) {
        fputs("besom: the GPU driver did not answer within wait_timeout\n", stderr);
        _exit(ERROR_CAPACITY);
    }
    return NULL;
}

Capacity *drive_open_capacity(const Spec *spec, const char *gpu_changes, GError **error)
{
    g_autoptr(GAsyncQueue) opened = g_async_queue_new();
    Vigil vigil = {opened, spec->wait_timeout_s};
    GThread *thread = g_thread_try_new("vigil", keep_vigil, &vigil, NULL);
    Capacity *capacity = capacity_open(spec, gpu_changes, error);
    g_async_queue_push(opened, &vigil);
    if (thread)
        g_thread_join(thread);
    if (capacity && spec->backend.cluster && !(capacity->supply = outpost_supply(spec, error)))
        g_clear_pointer(&capacity, capacity_free);
    return capacity;
}

Capacity *drive_prepare(const Call *call, const Spec *spec, const char *gpu_changes, GError **error)
{
    if (call_flag(call, "detach") && !detach_begin(error))
        return NULL;
    g_autoptr(Capacity) capacity = drive_open_capacity(spec, gpu_changes, error);
    if (!capacity || !capacity_size(capacity, error))
        return NULL;
    if (spec->backend.image && !spec_is_remote(spec) &&
        !(capacity->runtime = runtime_open(spec, capacity->offer.machine->memory_total, error)))
        return NULL;
    return g_steal_pointer(&capacity);
}

static void print_next_step(const Experiment *experiment, const RunResult *result)
{
    g_autofree char *resume = text_besom_line("resume", experiment->name);
    if (result->ending == ENDING_INTERRUPTED || result->ending == ENDING_STOPPED || result->trouble)
        fprintf(stderr, "\nTo go on: %s\n", resume);
    else if (experiment->state == RUN_FAILED && result->last_failed)
        fprintf(stderr, "\nIf the fault is in the script, fix it and go on: %s\n", resume);
    else if (result->ending == ENDING_COST)
        fprintf(stderr, "\nTo spend more: %s --cost DOLLARS\n", resume);
    else if (!result->has_launched && result->ending != ENDING_SPACE)
        fprintf(stderr, "\nThere was nothing left to do. To extend it: %s %s\n", resume,
                result->ending == ENDING_TRIALS ? "--trials N"
                : result->ending == ENDING_TIME ? "--time TIME"
                                                : "--target VALUE");
}

int drive_sum_up(const char *folder, const RunResult *result, GError **error)
{
    g_autoptr(Experiment) experiment = experiment_open(folder, error);
    Tally tally;
    if (!experiment || !experiment_tally(experiment, &tally, error))
        return ERROR_FAILED;
    if (result->trouble) { /* which may have kept the store from hearing of it */
        experiment->state = RUN_FAILED;
        g_clear_pointer(&experiment->note, g_free);
    }
    results_print_standing(experiment, &tally);
    if (result->skipped > 0)
        printf("skipped: %s point%s that cannot fit on this machine\n",
               number_brief(result->skipped).text, text_plural(result->skipped));
    if (ending_is_planned(result->ending) && !savings_print(experiment, &tally, error))
        return ERROR_FAILED;
    g_autoptr(GArray) front = experiment_front(experiment, &tally, error);
    if (!front || !results_print_front(experiment, front, FRONT_SHOWN_MAX, error))
        return ERROR_FAILED;
    if (front->len > 0 && experiment->spec->search != SEARCH_PBT &&
        !edges_print(experiment, front, error))
        return ERROR_FAILED;
    fflush(stdout);

    bool has_failed = experiment->state == RUN_FAILED && !result->trouble;
    if (has_failed && result->last_failed &&
        !failure_explain(experiment, result->last_failed, error))
        return ERROR_FAILED;
    print_next_step(experiment, result);
    int status = result_exit_status(result, tally.best.is_scored);
    if (result->trouble)
        error_set(error, status, "%s", result->trouble);
    return status;
}

static void introduce(const RunSetup *setup)
{
    g_autofree char *name = g_path_get_basename(setup->folder);
    g_autofree char *folder = describe_path(setup->folder);
    describe_experiment(stderr, name, setup->capacity);
    if (setup->lessons->len > 0)
        style_print_line(stderr, "learning from %u result%s of %s", setup->lessons->len,
                         text_plural(setup->lessons->len), setup->spec->from);
    fprintf(stderr, "%s in %s\n", setup->is_resumed ? "going on from the results" : "results go",
            folder);
}

static void go_into_background(const RunSetup *setup, Progress *progress)
{
    g_autofree char *name = g_path_get_basename(setup->folder);
    fputs("running in the background; see `besom status`, and end it with `besom stop`\n", stderr);
    puts(name);
    fflush(stdout);
    progress_detach(progress);
    if (!setup->spec->backend.cluster) /* whoever follows this log has said it already */
        introduce(setup);
    detach_release();
}

static bool run_to_end(const Call *call, RunSetup *setup, RunResult *result, GError **error)
{
    g_autoptr(Claim) claim = claim_take(setup->folder, error);
    if (!claim || (!setup->is_resumed && !home_clear(setup->folder, error)))
        return false;
    bool is_hosted = python_host_is_calling(call);
    if (is_hosted && !python_host_keep_function(call, setup->folder, error))
        return false;
    bool is_quiet = call_flag(call, "quiet");
    if (!is_quiet)
        introduce(setup);
    g_autoptr(Progress) progress = progress_new(setup->spec, setup->folder, is_quiet);
    setup->claim = claim;
    setup->watcher = progress_watcher(progress);
    g_autoptr(Runner) runner = runner_new(setup, error);
    if (!runner || (!setup->is_resumed && !home_announce(setup->folder, error)))
        return false;
    if (is_hosted)
        progress_serve_program(progress, setup->folder);
    if (call_flag(call, "detach"))
        go_into_background(setup, progress);
    *result = runner_run(runner);
    g_clear_pointer(&runner, runner_free);
    g_clear_pointer(&progress, progress_free);
    /* Under the claim, so that whoever finds the tuner gone finds this too. */
    if (setup->spec->backend.cluster && call_flag(call, "detach"))
        result_write(setup->folder, result, lseek(STDERR_FILENO, 0, SEEK_END));
    return true;
}

int drive(const Call *call, RunSetup setup, GError **error)
{
    /* None of these is a reason to lose a run: a closed pipe, a lost terminal, a file too large. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);

    lessons_put_best_first(setup.lessons, setup.spec);
    RunResult result = {0};
    if (!run_to_end(call, &setup, &result, error)) {
        bool is_anothers = g_error_matches(*error, BESOM_ERROR, ERROR_MISTAKE);
        if (!setup.is_resumed && !is_anothers)
            home_unmake(setup.folder);
        return ERROR_FAILED;
    }
    if (!call_flag(call, "quiet"))
        fputc('\n', stderr);
    int status = drive_sum_up(setup.folder, &result, error);
    g_free(result.trouble);
    clearerr(stdout); /* the results are stored, whether or not anyone is still reading */
    return status;
}
