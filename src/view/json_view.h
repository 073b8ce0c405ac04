/* Trials and experiments as the JSON objects that docs/commands.md describes. */
#pragma once

#include "store/reader.h"

/* The object is left open, for more keys. `params_json` may be NULL. */
void json_view_open_trial(GString *out, const Spec *spec, const TrialRecord *record,
                          const char *params_json);
/* As its first trial, with the point's scores; null when it is not scored. */
bool json_view_result(GString *out, const Experiment *experiment, const PointResult *result,
                      GError **error);
/* As further items of an open list. */
bool json_view_trials(GString *out, const Experiment *experiment, TrialQuery query, GError **error);
/* {"trials": [...]}, with the best or the Pareto front. */
bool json_view_front(GString *out, const Experiment *experiment, GError **error);

/* [[step, value], ...], thinned evenly to `most` points, of which the first and last are two. */
bool json_view_curve(GString *out, const Experiment *experiment, guint trial, guint objective,
                     guint most, GError **error);
/* Each objective's, as further items of an open list: {"trial", "objective", "points"}. */
bool json_view_curves(GString *out, const Experiment *experiment, guint trial, guint most,
                      GError **error);

bool json_view_experiment(GString *out, const Experiment *experiment, GError **error);
/* The same in two parts: the object, left open, and the keys that tell of its folder and tuner. */
bool json_view_open_experiment(GString *out, const Experiment *experiment, GError **error);
void json_view_whereabouts(GString *out, const Experiment *experiment);
/* The "objectives", "budget", "search" and "seed" keys of an open object. */
void json_view_aims(GString *out, const Spec *spec);
