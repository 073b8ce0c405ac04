#include "runner/environment.h"

#include "base/number.h"

static void put(GPtrArray *variables, const char *name, const char *value)
{
    g_ptr_array_add(variables, g_strconcat(name, "=", value, NULL));
}

static void put_unless_set(GPtrArray *variables, const char *name, const char *value)
{
    if (!g_getenv(name))
        put(variables, name, value);
}

static void put_thread_counts(GPtrArray *variables, guint threads)
{
    static const char *const names[] = {
        "OMP_NUM_THREADS",     "MKL_NUM_THREADS",   "OPENBLAS_NUM_THREADS",   "BLIS_NUM_THREADS",
        "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "POLARS_MAX_THREADS",
    };
    /* Most of the others would override the first, and so undo the user's choice. */
    if (g_getenv(names[0]))
        return;
    NumberText count = number_exact(threads);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        put_unless_set(variables, names[i], count.text);
}

static void put_trial(GPtrArray *variables, const Spec *spec, const double *point, const TrialPlace *place)
{
    g_autofree char *params = render_params_json(&spec->space, point);
    put(variables, "BESOM_PARAMS", params);
    put(variables, "BESOM_TRIAL", number_exact(place->trial).text);
    put(variables, "BESOM_TRIAL_DIR", place->trial_dir);
    put(variables, "BESOM_CHECKPOINT_DIR", place->checkpoint_dir);
}

char **environment_of_trial(const Spec *spec, const double *point, const TrialPlace *place,
                            guint threads, const char *gpus)
{
    GPtrArray *variables = g_ptr_array_sized_new(16);
    if (!spec->reuses)
        put_trial(variables, spec, point, place);
    put_unless_set(variables, "PYTHONUNBUFFERED", "1");
    put_thread_counts(variables, threads);
    if (gpus)
        put(variables, "CUDA_VISIBLE_DEVICES", gpus);
    if (gpus && *gpus)
        put(variables, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    g_ptr_array_add(variables, NULL);
    return (char **)g_ptr_array_free(variables, FALSE);
}
