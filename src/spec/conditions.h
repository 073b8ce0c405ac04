/* `when:` and `constraints:`. In a point, a parameter whose `when` is false is NAN. All of these
 * are safe from any thread. */
#pragma once

#include "spec/spec.h"

/* Whether any parameter has a `when`, or there is any constraint. */
bool conditions_exist(const Spec *spec);

/* Given a value for every parameter, sets the inactive ones to NAN. */
void conditions_settle(const Spec *spec, double *point);
/* Whether a settled point meets every constraint. One whose outcome rests on an inactive parameter
 * is met. */
bool conditions_allow(const Spec *spec, const double *point);
