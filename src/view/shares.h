/* How much each parameter of an experiment matters. */
#pragma once

#include "search/importance.h"
#include "store/reader.h"

/* For one objective, going by at most `most` of the results, from all through the run. */
Importance shares_of(const Spec *spec, const Results *results, guint objective, guint most);
/* The indexes of the parameters that vary, the most important first. */
GArray *shares_rank(const Space *space, double *shares);
/* The object of `importance --json`, where `count` results were known. */
void shares_put_json(GString *out, const Spec *spec, guint objective, guint count,
                     const Importance *importance);
/* {"objectives": [...]}, with that for each; none while there are too few results. It lets go
 * of the view, as experiment_results does. */
bool shares_put_all(GString *out, const Experiment *experiment, GError **error);
