/* Trials and experiments as the JSON objects that docs/commands.md describes. */
#pragma once

#include "store/reader.h"

/* The object is left open, for more keys. */
void json_view_open_trial(GString *out, const TrialRecord *record, const char *params_json);
/* The trial, or null when `id` is 0. */
bool json_view_trial(GString *out, const Experiment *experiment, guint id, GError **error);
bool json_view_experiment(GString *out, const Experiment *experiment, GError **error);
/* The "objective", "goal", "budget", "search" and "seed" keys of an open object. */
void json_view_aims(GString *out, const Spec *spec);
