#include "core/concurrency.h"

#include "base/text.h"

#include <math.h>

/* Trials that start together learn nothing from each other. */
enum { LEARNING_ROUNDS_MIN = 5, LEARNING_PARALLEL_MIN = 2 };

static G_GNUC_PRINTF(3, 4) void bound(Concurrency *concurrency, double most, const char *why, ...)
{
    if (most >= concurrency->parallel)
        return;
    concurrency->parallel = (guint)most;
    va_list args;
    va_start(args, why);
    g_vsnprintf(concurrency->reason, sizeof concurrency->reason, why, args);
    va_end(args);
}

bool concurrency_decide(const Spec *spec, bool search_learns, double machine_cpus,
                        Concurrency *concurrency, GError **error)
{
    if (spec->cpus > machine_cpus)
        return fail(error, ERROR_CAPACITY,
                    "each trial needs %g CPUs, but this machine offers %g; lower `cpus`",
                    spec->cpus, machine_cpus);

    *concurrency = (Concurrency){.parallel = G_MAXUINT};
    bool is_given = spec->parallel && spec->parallel != PARALLEL_WHAT_FITS;
    guint trials = spec->budget.trials;
    if (is_given)
        bound(concurrency, spec->parallel, "as asked");
    if (spec->cpus)
        bound(concurrency, floor(machine_cpus / spec->cpus + 1e-9), "%g of %g CPUs each",
              spec->cpus, machine_cpus);
    else if (!is_given)
        bound(concurrency, MAX(floor(machine_cpus), 1), "one a CPU");
    if (!spec->parallel && search_learns && trials)
        bound(concurrency, MAX(trials / LEARNING_ROUNDS_MIN, LEARNING_PARALLEL_MIN),
              "a fifth of the budget, so that the search can learn; -j raises it");
    if (trials)
        bound(concurrency, trials, "the whole budget");
    bound(concurrency, space_size(&spec->space), "the whole space");
    bound(concurrency, PARALLEL_MAX, "the most there can be");

    double share = spec->cpus ? spec->cpus : machine_cpus / concurrency->parallel;
    concurrency->threads = (guint)MAX(floor(share), 1);
    return true;
}
