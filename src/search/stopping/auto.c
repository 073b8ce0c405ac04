/* Successive halving that needs no settings. */
#include "base/number.h"
#include "search/stopping/rule.h"

#define EARLIEST_PROGRESS 0.03

static double auto_spacing(const Spec *spec G_GNUC_UNUSED)
{
    return 2;
}

static bool auto_spares(const Ladder *ladder, const Track *track, guint level)
{
    const Rung *rung = ladder->rungs->pdata[level];
    if (track->n_steps < 2 || ladder_progress(ladder, rung_step(rung)) < EARLIEST_PROGRESS)
        return true;
    for (guint o = 0; o < ladder->spec->n_objectives; o++)
        if (rung_has_place(rung, o, track_mark(track, level)->by[o].loss, rung_count(rung) / 2))
            return true;
    return false;
}

static char *auto_describe(const Spec *spec)
{
    if (spec->stopping.min_step == 0)
        return g_strdup("auto");
    return g_strdup_printf("auto, from step %s", number_brief(spec->stopping.min_step).text);
}

const Rule auto_rule = {auto_spacing, auto_spares, auto_describe, NULL};
