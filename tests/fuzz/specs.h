#pragma once

#include "fuzz.h"
#include "spec/spec.h"

/* Either it is refused with a reason, or its values lie in their ranges and it gives the same
 * trials once stored. */
void specs_try(const SpecSource *source);
/* Aborts unless the parameter can take that value. */
void specs_check_value(const Param *param, double value);
/* For an experiment that is part of a target. */
Spec *specs_load(const char *text);
