/* Gathers what is to be done to jobs into few calls of scancel. */
#pragma once

#include "backends/remote/engine.h"
#include "backends/slurm/queue.h"

/* A plain scancel sends SIGTERM, and SIGKILL after the site's KillWait whatever `grace` is. So a
 * running job gets those two from besom. Only a running job may: scancel keeps trying any other. */
typedef enum { SIGNAL_TERM, SIGNAL_KILL, SIGNAL_CANCEL, N_SIGNALS } SignalKind;

typedef struct Signals Signals;

/* Tells `queue` when to expect the effect. */
Signals *signals_new(const EngineSetup *setup, Queue *queue);
void signals_free(Signals *signals);

/* It is sent again if Slurm was out of reach. A job that has outlived one SIGNAL_KILL is cancelled
 * instead. */
void signals_send(Signals *signals, SignalKind kind, guint64 id);
