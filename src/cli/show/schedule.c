#include "cli/show/schedule.h"

#include "base/number.h"
#include "cli/show/describe.h"

#include <math.h>

void schedule_print(const Spec *spec, const TrialRecord *record)
{
    for (g_auto(Table) table = table_to(stdout); table_pass(&table);) {
        table.indent = "  ";
        table_titles(&table, (const char *[]){"up to step", "in trial", NULL});
        describe_param_titles(&table, &spec->space);
        table_end_row(&table);
        for (guint i = 0; i <= record->n_stages; i++) {
            Leg leg = trial_record_leg(record, &spec->space, i);
            table_cell(&table, "", "%s",
                       isnan(leg.until_step) ? "the end" : number_brief(leg.until_step).text);
            table_cell(&table, "", "%.0f", leg.trial);
            describe_param_cells(&table, &spec->space, leg.point);
            table_end_row(&table);
        }
    }
}
