/* What a run's ending means to the store and to people. */
#pragma once

#include "core/core.h"
#include "store/run_state.h"

RunState ending_state(const CoreStatus *status);
/* Completes "The run ended: ...". NULL if its state says all. The caller frees it. */
char *ending_note(const Spec *spec, const CoreStatus *status);
/* Whether such a note, which may be NULL, says that the spec's cost budget is spent. */
bool ending_note_blames_cost(const Spec *spec, const char *note);
