#include "backends/remote/engine.h"

#include "backends/kubernetes/kubernetes.h"
#include "backends/ray/ray.h"
#include "backends/sagemaker/sagemaker.h"
#include "backends/slurm/slurm.h"
#include "base/text.h"
#include "trial/files.h"

Engine *engine_new(const EngineSetup *setup, GError **error)
{
    switch (setup->spec->backend.kind) {
    case BACKEND_SLURM:
        return slurm_engine_new(setup, error);
    case BACKEND_KUBERNETES:
        return kubernetes_engine_new(setup, error);
    case BACKEND_RAY:
        return ray_engine_new(setup, error);
    case BACKEND_SAGEMAKER:
        return sagemaker_engine_new(setup, error);
    case BACKEND_LOCAL:
        break;
    }
    g_assert_not_reached();
}

static void put_line(GString *script, const char *const *words)
{
    g_autofree char *line = text_shell_line(words);
    g_string_append_printf(script, "%s\n", line);
}

char *job_prologue(const Job *job, const Spec *spec)
{
    GString *script = g_string_new(NULL);
    for (char **variable = job->launch.variables; *variable; variable++)
        put_line(script, (const char *[]){"export", *variable, NULL});
    g_string_append(
        script, spec->backend.is_shared
                    ? "test -d \"$BESOM_CHECKPOINT_DIR\" || { echo \"besom: this machine lacks "
                      "$BESOM_TRIAL_DIR; set BESOM_HOME to a folder that all share\"; exit 1; }\n"
                    : "mkdir -p \"$BESOM_CHECKPOINT_DIR\" || exit 1\n");
    const char *there = g_environ_getenv(job->launch.variables, "BESOM_TRIAL_DIR");
    for (char **file = job->launch.files; !spec->backend.is_shared && file && *file; file += 2) {
        g_autofree char *command = trial_file_command(file, there);
        g_string_append_printf(script, "%s%s || exit 1\n",
                               file == job->launch.files ? "mkdir -p \"$BESOM_TRIAL_DIR\"\n" : "",
                               command);
    }
    return g_string_free(script, FALSE);
}
