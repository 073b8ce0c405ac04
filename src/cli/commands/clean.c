#include "backends/remote/remote.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/show/describe.h"
#include "store/home.h"

#include <unistd.h>

static bool may_have_jobs(const Experiment *experiment)
{
    g_autofree char *mark = g_build_filename(experiment->folder, REMOTE_MARK_NAME, NULL);
    return experiment->state == RUN_CRASHED || access(mark, F_OK) == 0;
}

/* Adds to `n_ended`. An engine is asked about a run that ended well only if that was named. */
static bool clean_one(const char *folder, bool is_named, guint *n_ended, GError **error)
{
    g_autoptr(Experiment) experiment = experiment_open(folder, error);
    if (!experiment)
        return false;
    g_autofree char *stop = describe_call("stop", experiment);
    if (experiment->state == RUN_RUNNING)
        return !is_named || fail(error, ERROR_MISTAKE, "%s is running; end it with `%s`",
                                 experiment->name, stop);
    if (!spec_is_remote(experiment->spec) || (!is_named && !may_have_jobs(experiment)))
        return true;

    /* So that no tuner resumes it meanwhile. */
    g_autoptr(Claim) claim = claim_take(folder, error);
    guint n_jobs = 0;
    bool is_clean =
        claim && remote_clean(experiment->spec, folder, experiment->uid, &n_jobs, error);
    g_autofree char *name = text_printable(experiment->name);
    if (n_jobs > 0 && is_clean)
        printf("%s: removed %u job%s from %s\n", name, n_jobs, text_plural(n_jobs),
               backend_kind_name(experiment->spec->backend.kind));
    *n_ended += n_jobs;
    g_prefix_error(error, "%s may still have jobs: ", name);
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
    guint n_ended = 0;
    for (guint i = 0; i < folders->len; i++) {
        g_autoptr(GError) trouble = NULL;
        if (clean_one(folders->pdata[i], name, &n_ended, &trouble))
            continue;
        g_autofree char *earlier = *error ? text_printable((*error)->message) : NULL;
        if (earlier)
            fprintf(stderr, "besom: %s\n", earlier);
        g_clear_error(error);
        g_propagate_error(error, g_steal_pointer(&trouble));
    }
    if (n_ended == 0 && !*error)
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
