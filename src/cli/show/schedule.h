/* The values that a member of a population was trained with, stage by stage. */
#pragma once

#include "trial/record.h"

/* As a table, on standard output. */
void schedule_print(const Spec *spec, const TrialRecord *record);
/* [{"trial": 2, "until_step": 5, "params": {...}}, ...]; the last has a null `until_step`. */
void schedule_put_json(GString *out, const Spec *spec, const TrialRecord *record);
