/* The values that a member of a population was trained with, stage by stage. */
#pragma once

#include "trial/record.h"

/* As a table, on standard output. */
void schedule_print(const Spec *spec, const TrialRecord *record);
