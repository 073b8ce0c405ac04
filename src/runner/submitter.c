/* Stands between the core and a remote back end, as the launcher does for this machine. */
#include "runner/state.h"

#include "backends/remote/remote.h"
#include "backends/sagemaker/sagemaker.h"
#include "runner/environment.h"
#include "trial/layout.h"

static void placed_cb(void *runner, guint trial, const char *host)
{
    runner_handle(runner, (Event){EVENT_PLACED, trial, .text = host});
}

static void waiting_cb(void *data, guint trial, const char *reason)
{
    Runner *runner = data;
    if (!trial && runner->is_engine_down != (reason != NULL)) {
        runner->is_engine_down = reason;
        runner_notice(runner, "%s%s", reason ? reason : "the engine answers again",
                      reason ? "; no trial is given up meanwhile" : "");
    }
    runner_handle(runner, (Event){EVENT_PENDING, trial, .text = reason});
}

static void stated_cb(void *runner, const Statement *statement)
{
    runner_handle(runner, (Event){EVENT_STATED, .statement = statement});
}

static void described_cb(void *data, const char *holdings)
{
    Runner *runner = data;
    json_decref(runner->holdings);
    runner->holdings = json_loads(holdings, 0, NULL);
}

static guint64 commit_cb(void *data)
{
    Runner *runner = data;
    guint64 ticket = runner_store_note(runner);
    store_writer_hurry(runner->store);
    return ticket;
}

static void abandoned_cb(void *data)
{
    event_base_loopbreak(((Runner *)data)->loop);
}

Backend *submitter_open(BackendSetup setup)
{
    setup.listener.placed = placed_cb;
    setup.listener.waiting = waiting_cb;
    setup.listener.stated = stated_cb;
    setup.listener.described = described_cb;
    setup.listener.commit = commit_cb;
    setup.listener.abandoned = abandoned_cb;
    return remote_backend_new(&setup);
}

/* A job serves one trial, so a script that expects many is given one line and then the end. */
static char **command_for(const Spec *spec, const double *point, const TrialPlace *place)
{
    g_auto(GStrv) command = render_command(spec, point, place);
    if (!spec->reuses)
        return g_steal_pointer(&command);
    g_autofree char *line = render_trial_line(spec, point, place);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    const char *feeder[] = {
        "sh", "-c", "printf '%s\\n' \"$0\" | BESOM_TRIALS_FD=3 \"$@\" 3<&0 </dev/null", line};
    for (size_t i = 0; i < G_N_ELEMENTS(feeder); i++)
        g_strv_builder_add(words, feeder[i]);
    for (char **word = command; *word; word++)
        g_strv_builder_add(words, *word);
    return g_strv_builder_end(words);
}

/* Its folders as the trial sees them. The caller frees both. */
static void find_folders(const Runner *runner, const TrialRecord *record, char **own,
                         char **checkpoint)
{
    const Spec *spec = runner->setup.spec;
    if (spec->backend.kind == BACKEND_SAGEMAKER) {
        *own = g_strdup(SAGEMAKER_TRIAL_DIR);
        *checkpoint = g_strdup(SAGEMAKER_CHECKPOINT_DIR);
        return;
    }
    *own = spec->backend.is_shared
               ? trial_folder_path(runner->setup.folder, record->id)
               : g_strdup_printf("/tmp/besom-%s-%u-%u", store_writer_uid(runner->store), record->id,
                                 record->attempts);
    *checkpoint = trial_checkpoint_path(*own);
}

void submitter_start(const Runner *runner, const Action *start)
{
    const Spec *spec = runner->setup.spec;
    const TrialRecord *record = start->record;
    g_autofree char *folder = trial_folder_path(runner->setup.folder, record->id);
    g_autofree char *there = NULL, *checkpoint = NULL;
    find_folders(runner, record, &there, &checkpoint);
    TrialPlace place = {record->id, there, .checkpoint_dir = checkpoint};
    Launch launch = {record->id, record->attempts, .folder = folder,
                     .is_adopted = start->is_adoption};
    needs_at(spec, record->point, &launch.needs, NULL);
    needs_imply_gpus(spec, &launch.needs);

    place.n_cpus = launch.needs.bundles[0].pools[POOL_CPUS] ? start->threads : 0;
    place.n_gpus = (launch.needs.bundles[0].gpus + AMOUNT_WHOLE - 1) / AMOUNT_WHOLE;
    place.has_toolkit = spec->backend.kind == BACKEND_SAGEMAKER;
    launch.command = command_for(spec, record->point, &place);
    launch.variables = environment_of_trial(spec, record->point, &place,
                                            spec_resources(spec)->wants_no_gpu ? "" : NULL);
    launch.files = render_files(spec, record->point, &place);
    runner->remote->start(runner->remote, &launch);
    g_strfreev(launch.files);
    g_strfreev(launch.command);
    g_strfreev(launch.variables);
}
