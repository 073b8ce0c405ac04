/* Trials and experiments as the JSON objects that docs/commands.md describes. */
#pragma once

#include "store/reader.h"

/* The object is left open, for more keys. */
void json_view_open_trial(GString *out, const Spec *spec, const TrialRecord *record,
                          const char *params_json);
/* As its first trial, with the point's scores; null when it is not scored. */
bool json_view_result(GString *out, const Experiment *experiment, const PointResult *result,
                      GError **error);
bool json_view_experiment(GString *out, const Experiment *experiment, GError **error);
/* The "objectives", "budget", "search" and "seed" keys of an open object. */
void json_view_aims(GString *out, const Spec *spec);
