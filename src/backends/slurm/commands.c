#include "backends/slurm/commands.h"

#include <string.h>

/* Each gives up by itself after MessageTimeout, which is 10 s unless the site has raised it. */
static const double TIMEOUT_S = 90;

bool commands_check(GError **error)
{
    static const char *const names[] = {"sbatch", "scancel", "sinfo", "squeue"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_find_program_in_path(names[i]);
        if (!path)
            return fail(error, ERROR_MISTAKE,
                        "backend: slurm needs %s, which is not on PATH; run besom on a login node "
                        "of the cluster, with Slurm's module loaded if it has one",
                        names[i]);
    }
    return !g_getenv("SBATCH_CLUSTERS") ||
           fail(error, ERROR_MISTAKE,
                "SBATCH_CLUSTERS would send jobs where squeue does not look; unset it, and name "
                "one cluster in SLURM_CLUSTERS");
}

static bool is_harmful(const char *name)
{
    static const char *const always[] = {
        "SBATCH_ARRAY_INX",     "SBATCH_WAIT",          "SBATCH_ERROR",       "SBATCH_INPUT",
        "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", NULL};
    static const char *const of_the_cluster[] = {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT",
                                                 "SLURM_CLUSTERS", NULL};
    if (g_strv_contains(always, name) || g_str_has_prefix(name, "SQUEUE_") ||
        g_str_has_prefix(name, "SCANCEL_") || g_str_has_prefix(name, "SINFO_"))
        return true;
    /* Those of an allocation that besom itself runs in would be taken for the trial's. */
    return g_getenv("SLURM_JOB_ID") && !g_strv_contains(of_the_cluster, name) &&
           (g_str_has_prefix(name, "SLURM_") || g_str_has_prefix(name, "PMI_") ||
            g_str_has_prefix(name, "PMIX_"));
}

Errand *commands_run(struct event_base *loop, const char *const *argv, const char *input,
                     ErrandDone *done, void *data)
{
    g_auto(GStrv) names = g_listenv();
    g_autoptr(GPtrArray) removed = g_ptr_array_new();
    for (char **name = names; *name; name++)
        if (is_harmful(*name))
            g_ptr_array_add(removed, *name);
    g_ptr_array_add(removed, NULL);
    ErrandOrder order = {argv, (const char *const *)removed->pdata, input,
                         input ? strlen(input) : 0, TIMEOUT_S};
    return errand_start(loop, &order, done, data);
}
