#include "cli/show/schedule.h"

#include "base/json.h"
#include "base/number.h"
#include "cli/show/describe.h"
#include "spec/render.h"

#include <math.h>

typedef struct {
    double until_step, trial;
    const double *point;
} Leg;

/* After its stages comes the trial's own point. */
static Leg leg_of(const Spec *spec, const TrialRecord *record, guint index)
{
    if (index == record->n_stages)
        return (Leg){NAN, record->id, record->point};
    const Stage *stage = trial_record_stage(record, &spec->space, index);
    return (Leg){stage->until_step, stage->trial, stage->point};
}

void schedule_print(const Spec *spec, const TrialRecord *record)
{
    for (g_auto(Table) table = table_to(stdout); table_pass(&table);) {
        table.indent = "  ";
        table_titles(&table, (const char *[]){"up to step", "in trial", NULL});
        describe_param_titles(&table, &spec->space);
        table_end_row(&table);
        for (guint i = 0; i <= record->n_stages; i++) {
            Leg leg = leg_of(spec, record, i);
            table_cell(&table, "", "%s",
                       isnan(leg.until_step) ? "the end" : number_brief(leg.until_step).text);
            table_cell(&table, "", "%.0f", leg.trial);
            describe_param_cells(&table, &spec->space, leg.point);
            table_end_row(&table);
        }
    }
}

void schedule_put_json(GString *out, const Spec *spec, const TrialRecord *record)
{
    for (guint i = 0; i <= record->n_stages; i++) {
        Leg leg = leg_of(spec, record, i);
        g_autofree char *params = render_params_json(&spec->space, leg.point);
        g_string_append(out, i ? ", {" : "[{");
        json_put_number_at(out, "trial", leg.trial);
        json_put_number_at(out, "until_step", leg.until_step);
        g_string_append_printf(out, ", \"params\": %s}", params);
    }
    g_string_append_c(out, ']');
}
