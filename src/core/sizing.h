/* How many trials run at once, and how they share the CPUs. */
#pragma once

#include "spec/spec.h"

typedef struct {
    guint parallel;
    guint threads;    /* for each trial's numerical libraries */
    char reason[128]; /* what decided `parallel`, for the first lines of a run */
} Concurrency;

/* Fails with ERROR_CAPACITY when not even one trial fits. */
bool concurrency_decide(const Spec *spec, bool search_learns, double machine_cpus,
                        Concurrency *concurrency, GError **error);
