#include "core/appetite.h"

#include <math.h>

#define MIB ((Amount)1 << 20)
static const Amount GUESS_FIRST = 8192 * MIB, GUESS_LEAST = 256 * MIB;
/* Memory that creeps up for ever must not hold the run back for ever. */
static const double STEADY_S_MAX = 10, HALVING_S_MAX = 30;
/* More than this on one GPU only take turns. */
enum { LEARNT_TRIALS_A_GPU = 8 };

Appetite appetite_unknown(void)
{
    return (Appetite){.guess = GUESS_FIRST, .halved_s = NAN};
}

void appetite_on_ended(Appetite *appetite, Peaks peaks, bool is_done)
{
    guint at = appetite->n_ended++ % APPETITE_TRIALS;
    appetite->memory[at] = peaks.memory;
    appetite->gpu_memory[at] = peaks.gpu_memory;
    appetite->knows_gpu_memory |= is_done && peaks.gpu_memory > 0;
    if (is_done)
        appetite->guess = 0;
}

void appetite_on_use(Appetite *appetite, double now_s, double age_s, Amount peak, Amount memory)
{
    if (memory <= peak + peak / 50 + MIB)
        return;
    appetite->grew_s = now_s;
    appetite->growing_s = fmax(appetite->growing_s, age_s);
}

void appetite_on_measured(Appetite *appetite, double now_s)
{
    if (isnan(appetite->halved_s)) { /* one measurement cannot show that anything is steady */
        appetite->halved_s = now_s;
        return;
    }
    double steady_s = now_s - fmax(appetite->grew_s, appetite->halved_s);
    if (steady_s > fmin(appetite->growing_s, STEADY_S_MAX) ||
        now_s - appetite->halved_s > HALVING_S_MAX) {
        appetite->guess = appetite->guess > GUESS_LEAST ? appetite->guess / 2 : 0;
        appetite->halved_s = now_s;
    }
}

Peaks appetite_peaks(const Appetite *appetite, Peaks running)
{
    for (guint i = 0; i < APPETITE_TRIALS; i++) {
        running.memory = MAX(running.memory, appetite->memory[i]);
        running.gpu_memory = MAX(running.gpu_memory, appetite->gpu_memory[i]);
    }
    return running;
}

void appetite_share_gpu(Demand *demand, Amount gpu_memory)
{
    for (Bundle *at = demand->needs.bundles; at < demand->needs.bundles + demand->needs.n_bundles;
         at++) {
        if (at->gpus && !at->gpu_memory) {
            at->gpus = at->gpus == SHARE_SLIVER ? AMOUNT_WHOLE / LEARNT_TRIALS_A_GPU : at->gpus;
            at->gpu_memory = gpu_memory;
        }
    }
}
