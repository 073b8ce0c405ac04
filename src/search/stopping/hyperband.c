/* What W&B calls hyperband: at fixed rungs, a trial stops once more than one in `eta` of those that
 * have been there were better. A trial can so fall behind after it has passed a rung. */
#include "base/number.h"
#include "search/stopping/rule.h"

enum { RUNGS_SHOWN_MAX = 5 };

static double hyperband_spacing(const Spec *spec)
{
    return spec->stopping.eta;
}

static bool hyperband_spares(const Ladder *ladder, const Track *track, guint level)
{
    const Stopping *stopping = &ladder->spec->stopping;
    const Rung *rung = ladder->rungs->pdata[level];
    guint places = (guint)(1 / stopping->eta * rung_count(rung)) + 1;
    return ladder_has_place(ladder, track, level, places, stopping->is_lenient);
}

static char *hyperband_describe(const Spec *spec)
{
    const Stopping *stopping = &spec->stopping;
    GString *out = g_string_new(NULL);
    g_string_printf(out, "hyperband, 1 in %s goes on%s from step", number_brief(stopping->eta).text,
                    stopping->is_lenient ? ", by its best so far," : "");
    for (guint i = 0; i < MIN(stopping->n_rungs, RUNGS_SHOWN_MAX); i++)
        g_string_append_printf(out, "%s %u", i ? "," : "", stopping->rungs[i]);
    g_string_append(out, stopping->n_rungs > RUNGS_SHOWN_MAX ? " and so on" : "");
    return g_string_free(out, FALSE);
}

const Rule hyperband_rule = {hyperband_spacing, hyperband_spares, hyperband_describe,
                             .reconsiders = true};
