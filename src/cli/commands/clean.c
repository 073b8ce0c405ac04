#include "backends/local/leftovers.h"
#include "backends/remote/remote.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/show/style.h"
#include "keeper/keeper.h"
#include "outpost/outpost.h"
#include "store/home.h"

#include <sys/stat.h>
#include <unistd.h>

/* Beyond the grace time. Keepers that are alive do the work themselves. */
static const double KEEPERS_PATIENCE_S = 15;

static bool may_have_leftovers(const Experiment *experiment)
{
    const char *name = spec_is_remote(experiment->spec) ? REMOTE_MARK_NAME : LEFTOVERS_MARK_NAME;
    g_autofree char *mark = g_build_filename(experiment->folder, name, NULL);
    return experiment->state == RUN_CRASHED || access(mark, F_OK) == 0;
}

static bool is_own(const Experiment *experiment)
{
    struct stat folder;
    return stat(experiment->folder, &folder) == 0 && folder.st_uid == geteuid();
}

/* `removed` gets words for what was, if anything; the caller frees them. */
static bool clean_engine(const Experiment *experiment, char **removed, GError **error)
{
    const Spec *spec = experiment->spec;
    guint n_jobs = 0;
    if (!outpost_clean(experiment, &n_jobs, error))
        return false;
    if (n_jobs > 0)
        *removed = g_strdup_printf("%u job%s from %s", n_jobs, text_plural(n_jobs),
                                   backend_kind_name(spec->backend.kind));
    return true;
}

static bool clean_machine(const Experiment *experiment, Claim *claim, char **removed,
                          GError **error)
{
    const char *host = experiment->driver.host;
    if (may_have_leftovers(experiment) && *host && !g_str_equal(host, g_get_host_name()))
        style_print_line(stderr, "%s last ran on %s; run `besom clean` there too", experiment->name,
                         host);
    if (!claim_await_keepers(claim, experiment->spec->grace_s + KEEPERS_PATIENCE_S))
        return fail(error, ERROR_FAILED,
                    "its " KEEPER_NAME " processes are still ending its trials; try again soon");
    return leftovers_end(experiment->spec, experiment->folder, experiment->uid, removed, error);
}

/* Adds to `n_cleaned`. A run that ended well is looked into only if it was named. */
static bool clean_one(const char *folder, bool is_named, guint *n_cleaned, GError **error)
{
    if (!outpost_refresh(folder))
        return fail(error, ERROR_FAILED,
                    "there is no telling whether %s has left anything; try again", folder);
    g_autoptr(Experiment) experiment = experiment_open(folder, error);
    if (!experiment)
        return false;
    const char *name = experiment->name;
    g_autofree char *stop = text_besom_line("stop", name);
    if (experiment->state == RUN_RUNNING)
        return !is_named ||
               fail(error, ERROR_MISTAKE, "%s is running; end it with `%s`", name, stop);
    bool is_remote = spec_is_remote(experiment->spec);
    if (!is_named && !may_have_leftovers(experiment))
        return true;
    if (is_remote && !claim_check_original(folder, is_named ? error : NULL))
        return !is_named;
    if (!is_named && !is_own(experiment)) {
        style_print_line(stderr, "%s is another user's, so it is left alone unless it is named",
                         name);
        return true;
    }

    /* So that no tuner resumes it meanwhile. */
    g_autoptr(Claim) claim = claim_borrow(folder, error);
    g_autofree char *removed = NULL;
    bool is_clean = claim && (is_remote ? clean_engine(experiment, &removed, error)
                                        : clean_machine(experiment, claim, &removed, error));
    if (removed)
        style_print_line(stdout, "%s: removed %s", name, removed);
    *n_cleaned += removed != NULL;
    g_prefix_error(error, "%s may still have %s: ", name, is_remote ? "jobs" : "trials running");
    return is_clean;
}

static int clean(const Call *call, GError **error)
{
    const char *name = call_argument(call, 0);
    g_autoptr(GPtrArray) folders = name ? g_ptr_array_new_with_free_func(g_free) : home_list();
    if (name)
        g_ptr_array_add(folders, home_find(name, error));
    if (*error)
        return ERROR_MISTAKE;
    guint n_cleaned = 0;
    for (guint i = 0; i < folders->len; i++) {
        GError *trouble = NULL;
        if (!clean_one(folders->pdata[i], name, &n_cleaned, &trouble))
            call_keep_error(error, trouble);
    }
    if (n_cleaned == 0 && !*error)
        puts("nothing was left running");
    return 0;
}

const Command command_clean = {
    .name = "clean",
    .usage = "[NAME]",
    .summary = "End whatever a dead tuner left running, here or on its back end",
    .examples = "  besom clean           for every experiment that is not running\n"
                "  besom clean digits\n",
    .flags = (const Flag[]){{0}},
    .arguments_max = 1,
    .run = clean,
};
