#include "runner/environment.h"

void environment_share(guint threads)
{
    static const char *const thread_counts[] = {
        "OMP_NUM_THREADS",     "MKL_NUM_THREADS",   "OPENBLAS_NUM_THREADS",   "BLIS_NUM_THREADS",
        "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "POLARS_MAX_THREADS",
    };
    g_setenv("PYTHONUNBUFFERED", "1", FALSE);
    /* Most of the others would override the first, and so undo the user's choice. */
    if (g_getenv(thread_counts[0]))
        return;
    g_autofree char *count = g_strdup_printf("%u", threads);
    for (size_t i = 0; i < G_N_ELEMENTS(thread_counts); i++)
        g_setenv(thread_counts[i], count, FALSE);
}

char **environment_of_trial(const Spec *spec, const double *point, const TrialPlace *place)
{
    g_autofree char *params = render_params_json(&spec->space, point);
    char *variables[] = {
        g_strconcat("BESOM_PARAMS=", params, NULL),
        g_strdup_printf("BESOM_TRIAL=%u", place->trial),
        g_strconcat("BESOM_TRIAL_DIR=", place->trial_dir, NULL),
        g_strconcat("BESOM_CHECKPOINT_DIR=", place->checkpoint_dir, NULL),
        NULL,
    };
    return g_memdup2(variables, sizeof variables);
}
