#include "runner/environment.h"

#include "base/number.h"

static void put(GPtrArray *variables, const char *name, const char *value)
{
    g_ptr_array_add(variables, g_strconcat(name, "=", value, NULL));
}

static bool is_passed_on(const Spec *spec, const char *name)
{
    const char *const *named = (const char *const *)spec->backend.env;
    return g_getenv(name) &&
           (spec_inherits_environment(spec) || (named && g_strv_contains(named, name)));
}

static void put_unless_set(GPtrArray *variables, const Spec *spec, const char *name,
                           const char *value)
{
    if (!is_passed_on(spec, name))
        put(variables, name, value);
}

static void put_thread_counts(GPtrArray *variables, const Spec *spec, guint threads)
{
    static const char *const names[] = {
        "OMP_NUM_THREADS",     "MKL_NUM_THREADS",   "OPENBLAS_NUM_THREADS",   "BLIS_NUM_THREADS",
        "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "POLARS_MAX_THREADS",
    };
    /* Most of the others would override the first, and so undo the user's choice. */
    if (threads == 0 || is_passed_on(spec, names[0]))
        return;
    NumberText count = number_exact(threads);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        put_unless_set(variables, spec, names[i], count.text);
}

static void put_trial(GPtrArray *variables, const Spec *spec, const double *point,
                      const TrialPlace *place)
{
    g_autofree char *params = render_params_json(&spec->space, point);
    put(variables, "BESOM_PARAMS", params);
    put(variables, "BESOM_TRIAL", number_exact(place->trial).text);
    put(variables, "BESOM_TRIAL_DIR", place->trial_dir);
    put(variables, "BESOM_CHECKPOINT_DIR", place->checkpoint_dir);
    render_variables(variables, spec, point, place);
}

char **environment_of_trial(const Spec *spec, const double *point, const TrialPlace *place,
                            const char *gpus)
{
    GPtrArray *variables = g_ptr_array_sized_new(16);
    if (!spec->reuses || spec_is_remote(spec))
        put_trial(variables, spec, point, place);
    put_unless_set(variables, spec, "PYTHONUNBUFFERED", "1");
    put_thread_counts(variables, spec, place->n_cpus);
    if (gpus)
        put(variables, "CUDA_VISIBLE_DEVICES", gpus);
    if (gpus && *gpus)
        put(variables, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    g_ptr_array_add(variables, NULL);
    return (char **)g_ptr_array_free(variables, FALSE);
}
