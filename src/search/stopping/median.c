/* The median rule: a trial stops when even its best loss so far is worse than what most of the
 * others had at the same step. */
#include "base/number.h"
#include "search/stopping/rule.h"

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
    return n_others < OTHERS_MIN || ladder_is_early(ladder, rung_step(rung), EARLY_SHARE) ||
           ladder_has_place(ladder, track, level, n_others / 2 + 1, true);
}

static char *median_describe(const Spec *spec)
{
    if (spec->stopping.min_step == 0)
        return g_strdup("median, from the second report");
    return g_strdup_printf("median, from step %s", number_brief(spec->stopping.min_step).text);
}

const Rule median_rule = {median_spacing, median_spares, .describe = median_describe};
