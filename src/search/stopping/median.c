/* The median rule: a trial stops when even its best loss so far is worse than what most of the
 * others had at the same step. */
#include "base/number.h"
#include "search/stopping/rule.h"

#include <math.h>

enum { OTHERS_MIN = 3 };

#define EARLY_SHARE 0.01

static double median_spacing(const Spec *spec G_GNUC_UNUSED)
{
    return G_SQRT2;
}

static bool median_spares(const Ladder *ladder, const Track *track, guint level)
{
    const Rung *rung = ladder->rungs->pdata[level];
    guint n_others = rung_count(rung) - 1;
    if (n_others < OTHERS_MIN || ladder_is_early(ladder, rung_step(rung), EARLY_SHARE))
        return true;
    for (guint o = 0; o < ladder->spec->n_objectives; o++) {
        double best = fmin(track->by[o].best_before, track->by[o].loss);
        if (rung_has_place(rung, o, best, n_others / 2 + 1))
            return true;
    }
    return false;
}

static char *median_describe(const Spec *spec)
{
    if (spec->stopping.min_step == 0)
        return g_strdup("median, from the second report");
    return g_strdup_printf("median, from step %s", number_brief(spec->stopping.min_step).text);
}

const Rule median_rule = {median_spacing, median_spares, .describe = median_describe};
