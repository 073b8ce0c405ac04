/* Shorthand for the stoppers of these tests. */
#pragma once

#include "search/stopper.h"

#include <math.h>

/* A trial's loss at a step, by a trait that tells it from others. */
typedef double (*Shape)(double trait, double step);

static inline Spec spec_stopping(StoppingKind kind)
{
    return (Spec){.n_objectives = 1, .stopping = {.kind = kind, .reduction = 3}};
}

/* Falls ever more slowly, and the lower trait is always ahead. */
static inline double orderly(double trait, double step)
{
    return trait + 1 / (1 + step);
}

/* Evenly spread from 0 to 1, in no order. */
static inline double trait_of(guint trial)
{
    return fmod(trial * 0.6180339887, 1);
}

static inline Ruling report(Stopper *stopper, guint trial, double step, double loss)
{
    return stopper_report(stopper, trial, step, &loss);
}

typedef struct {
    double first, stride, last;
} Steps;

/* Runs a trial until it is ruled against or ends. Returns its last step. */
static inline double train(Stopper *stopper, guint trial, Shape shape, double trait, Steps steps)
{
    double step = steps.first;
    Ruling ruling;
    while (!(ruling = report(stopper, trial, step, shape(trait, step))) && step < steps.last)
        step += steps.stride;
    static const Finish finishes[] = {[RULING_GO_ON] = FINISH_DONE,
                                      [RULING_STOP] = FINISH_PRUNED,
                                      [RULING_PAUSE] = FINISH_PAUSED,
                                      [RULING_DIVERGED] = FINISH_FAILED};
    stopper_finish(stopper, trial, finishes[ruling]);
    return step;
}
