/* This run's dealings with the GPUs: its claims, its locks, and what it last saw on each.
 * For one thread at a time. Whatever looks at a GPU can hang. */
#pragma once

#include "devices/driver.h"
#include "devices/roster.h"

typedef struct Gpus Gpus;

/* Takes over `driver`, which listed the GPUs of `machine`, and looks at them all. */
Gpus *gpus_new(Driver *driver, const Machine *machine, Roster *roster);
void gpus_free(Gpus *gpus);

/* Locks and looks at the GPUs. Returns copies of their locks (int), or NULL for a refusal. */
GArray *gpus_claim(Gpus *gpus, guint trial, GpuSet set);
void gpus_recheck(Gpus *gpus, guint trial);
void gpus_hand_over(Gpus *gpus, guint from, guint to);
void gpus_release(Gpus *gpus, guint trial);

/* Takes the looks and lets go of the locks that are due. Returns when, on the steady clock, to
 * call again. */
double gpus_tend(Gpus *gpus);

/* Copies out the GPUs, and fills `usages` with a Usage for each trial on each. */
void gpus_report(const Gpus *gpus, Machine *machine, GArray *usages);
/* How long the present look has taken. Any thread may call. */
double gpus_stuck_s(const Gpus *gpus);
