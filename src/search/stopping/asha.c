/* Asynchronous successive halving (Li et al. 2020), with one bracket: from each rung goes on the
 * best one in `reduction` of those that have reached it so far. */
#include "base/number.h"
#include "search/stopping/rule.h"

#define EARLY_SHARE 0.01

static double asha_spacing(const Spec *spec)
{
    return spec->stopping.reduction;
}

static guint asha_places(const Ladder *ladder, guint level)
{
    const Stopping *stopping = &ladder->spec->stopping;
    const Rung *rung = ladder->rungs->pdata[level];
    if (ladder_is_early(ladder, rung_step(rung), EARLY_SHARE))
        return G_MAXUINT;
    return rung_count(rung) / stopping->reduction;
}

static bool asha_spares(const Ladder *ladder, const Track *track, guint level)
{
    return ladder_has_place(ladder, track, level, asha_places(ladder, level), false);
}

static char *asha_describe(const Spec *spec)
{
    const Stopping *stopping = &spec->stopping;
    bool is_given = stopping->min_step > 0;
    return g_strdup_printf("asha, 1 in %u goes on from each rung, from %s%s%s", stopping->reduction,
                           is_given ? "step " : "the second report",
                           is_given ? number_brief(stopping->min_step).text : "",
                           spec_may_pause(spec) ? "; the others pause" : "");
}

const Rule asha_rule = {asha_spacing, asha_spares, asha_describe, .places = asha_places};
