/* The reused workers: which one takes a trial, and when an idle one has to go.
 *
 * Between trials a worker stands in for the last one with the devices, under its own id. So it
 * keeps its GPUs' locks, and its memory is counted as this run's. */
#pragma once

#include "backends/backend.h"
#include "core/core.h"
#include "runner/capacity.h"

typedef struct Workers Workers;

Workers *workers_new(struct event_base *loop, const Capacity *capacity, Backend *backend);
/* Dismisses the idle ones; the back end waits for them. */
void workers_free(Workers *workers);

/* Sends away the idle workers that are in the way of `start`. False until they have left. */
bool workers_make_way(Workers *workers, const Action *start);
/* The id of an idle worker that suits `start`, which is then busy with it; or 0. */
guint workers_take_idle(Workers *workers, const Action *start);
/* The id for one that is about to be started. */
guint workers_add(Workers *workers, const Action *start);

/* The trial is over, and its worker, if it has one, is idle or else gone. */
void workers_on_ended(Workers *workers, guint trial, bool has_worker);
/* A worker that was idle is gone. */
void workers_on_left(Workers *workers, guint id);
