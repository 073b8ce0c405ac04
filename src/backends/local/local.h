/* Runs trials on this machine. Each slot is a long-lived keeper process, which launches its trials,
 * logs and reads their output, and ends them when the tuner is gone. */
#pragma once

#include "backends/backend.h"

Backend *local_backend_new(const BackendSetup *setup);

/* The main function of a slot: besom itself, run under KEEPER_NAME. */
int local_slot_main(void);
