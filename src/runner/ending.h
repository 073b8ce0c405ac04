/* What a run's ending means to the store and to people. */
#pragma once

#include "core/core.h"
#include "store/run_state.h"

RunState ending_state(const CoreStatus *status);
/* Completes "The run ended: ...". The caller frees it. */
char *ending_note(const Spec *spec, const CoreStatus *status);
