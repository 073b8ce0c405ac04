/* Learns how much memory trials use, for the needs that the experiment leaves open. */
#pragma once

#include "core/room.h"

enum { APPETITE_TRIALS = 20 };

/* Start from appetite_unknown. */
typedef struct {
    Amount memory[APPETITE_TRIALS], gpu_memory[APPETITE_TRIALS]; /* the latest attempts' peaks */
    guint n_ended;
    bool knows_gpu_memory;

    /* Until a trial is done, each is taken to need `guess`, which halves whenever the running ones
     * have stopped growing for as long as they grew. */
    Amount guess;
    double growing_s, grew_s, halved_s;
} Appetite;

typedef struct {
    Amount memory, gpu_memory;
} Peaks;

Appetite appetite_unknown(void);

void appetite_on_ended(Appetite *appetite, Peaks peaks, bool is_done);
/* A trial that is `age_s` old was measured at `memory`, after a peak of `peak`. */
void appetite_on_use(Appetite *appetite, double now_s, double age_s, Amount peak, Amount memory);
/* Every running trial has just been measured. */
void appetite_on_measured(Appetite *appetite, double now_s);

/* The most that recent trials, and the running ones, have used. */
Peaks appetite_peaks(const Appetite *appetite, Peaks running);
/* Has a demand with `gpu_memory: auto` share its GPU with others, as `gpu_memory` allows. */
void appetite_share_gpu(Demand *demand, Amount gpu_memory);
