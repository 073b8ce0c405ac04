#include "cli/sending.h"

#include "base/text.h"
#include "cli/drive.h"
#include "cli/follow.h"
#include "cli/show/describe.h"
#include "outpost/cluster/tuner.h"
#include "outpost/outpost.h"

typedef struct {
    Capacity *capacity;
    char *place;
} Prospect;

static void prospect_clear(Prospect *prospect)
{
    capacity_free(prospect->capacity);
    g_free(prospect->place);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Prospect, prospect_clear)

static bool check(Prospect *prospect, const Call *call, const Spec *spec, GError **error)
{
    if (call_flag(call, "ui") && call_flag(call, "detach"))
        return fail(error, ERROR_MISTAKE,
                    "--detach leaves nothing running here, so --ui would end at once; run `besom "
                    "ui` afterwards");
    return (prospect->place = outpost_check(spec, error)) &&
           (prospect->capacity = drive_open_capacity(spec, NULL, error)) &&
           capacity_size(prospect->capacity, error);
}

static void introduce(const Call *call, const Prospect *prospect, const char *folder)
{
    g_autofree char *name = g_path_get_basename(folder);
    if (prospect->capacity->supply)
        tuner_site(prospect->capacity->spec, NULL)->is_quiet = call_flag(call, "quiet");
    if (call_flag(call, "quiet"))
        return;
    describe_experiment(stderr, name, prospect->capacity);
    fprintf(stderr, "%s\n", prospect->place);
    g_autofree char *shown = describe_path(folder);
    if (prospect->capacity->supply)
        fprintf(stderr, "results come back to %s\n", shown);
    else
        fputs("uploading besom and the experiment\n", stderr);
}

static int see_off(const Call *call, const char *folder, GError **error)
{
    g_autoptr(Experiment) experiment = experiment_open(folder, error);
    if (!experiment)
        return ERROR_FAILED;
    if (experiment->spec->backend.cluster && !call_flag(call, "detach") &&
        !call_flag(call, "remote")) {
        g_clear_pointer(&experiment, experiment_free);
        return follow(call, folder, error);
    }
    g_autofree char *status = text_besom_line("status", experiment->name);
    g_autofree char *logs = text_besom_line("logs", experiment->name);
    g_autofree char *stop = text_besom_line("stop", experiment->name);
    if (!call_flag(call, "quiet"))
        fprintf(stderr,
                "started %s%s; this machine is no longer needed\n\n"
                "To see how it stands: %s\nTo watch it:          %s tuner -f\n"
                "To end it:            %s\n",
                experiment->spec->backend.cluster ? "the tuner on " : "", experiment->driver.host,
                status, logs, stop);
    puts(experiment->name);
    return 0;
}

int sending_run(const Call *call, Spec *spec, const GPtrArray *lessons, GError **error)
{
    g_auto(Prospect) prospect = {0};
    g_autofree char *folder =
        check(&prospect, call, spec, error) ? call_make_folder(call, spec, error) : NULL;
    if (!folder)
        return ERROR_MISTAKE;
    introduce(call, &prospect, folder);
    return outpost_begin(folder, spec, lessons, error) ? see_off(call, folder, error)
                                                       : ERROR_FAILED;
}

int sending_resume(const Call *call, const Experiment *experiment, Spec *spec,
                   const GPtrArray *reruns, GError **error)
{
    g_auto(Prospect) prospect = {0};
    if (call_flag(call, "local") && spec->backend.cluster)
        error_set(error, ERROR_MISTAKE,
                  "%s runs on a cluster, whose Ray only its head can reach; leave out --local",
                  experiment->name);
    else if (call_flag(call, "local"))
        error_set(error, ERROR_MISTAKE, "give --remote or --local, not both");
    else if (experiment->state == RUN_RUNNING)
        error_set(error, ERROR_MISTAKE, "%s is being run by %s; watch it with `besom status`",
                  experiment->name, experiment->driver.host);
    if (*error || !check(&prospect, call, spec, error))
        return ERROR_MISTAKE;
    introduce(call, &prospect, experiment->folder);
    return outpost_resume(experiment, spec, reruns, error)
               ? see_off(call, experiment->folder, error)
               : ERROR_FAILED;
}
