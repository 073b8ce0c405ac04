#include "cli/command.h"
#include "cli/show/table.h"
#include "view/shares.h"

#include <math.h>

enum { BAR_COLUMNS = 30 };
static const double FIT_POOR = 0.3;

static void print_bars(const Spec *spec, guint objective, guint count, const Importance *importance)
{
    g_autoptr(GArray) order = shares_rank(&spec->space, importance->shares);
    printf("%swhat matters for %s, going by %u results:\n", objective ? "\n" : "",
           spec->objectives[objective].name, count);
    for (g_auto(Table) table = table_to(stdout); table_pass(&table);) {
        table.indent = "  ";
        for (const guint *i = (guint *)order->data; i < (guint *)order->data + order->len; i++) {
            g_autoptr(GString) bar = g_string_new(NULL);
            for (long filled = lround(importance->shares[*i] * BAR_COLUMNS); filled > 0; filled--)
                g_string_append(bar, "█");
            table_cell(&table, "", "%s", spec->space.params[*i].name);
            table_cell(&table, "", "%3.0f%%", 100 * importance->shares[*i]);
            table_cell(&table, table.style->accent, "%s", bar->str);
            table_end_row(&table);
        }
    }
    printf("the parameters explain about %.0f%% of the differences between results%s\n",
           100 * importance->fit,
           importance->fit < FIT_POOR ? ", so these shares mean little; more trials may help" : "");
}

static void print_json(const Spec *spec, guint objective, guint count, const Importance *importance)
{
    g_autoptr(GString) out = g_string_new(NULL);
    shares_put_json(out, spec, objective, count, importance);
    puts(out->str);
}

static int show_importance(const Call *call, GError **error)
{
    g_autoptr(Experiment) experiment = call_open_experiment(call_argument(call, 0), error);
    g_auto(Results) results = {0};
    if (!experiment || !experiment_results(experiment, &results, error))
        return ERROR_FAILED;
    guint count = results.scored->len;
    if (count < IMPORTANCE_RESULTS_MIN) {
        error_set(error, ERROR_FAILED,
                  "%s has too few results (%u, where this takes %d); run more trials",
                  experiment->name, count, IMPORTANCE_RESULTS_MIN);
        return ERROR_FAILED;
    }
    for (guint i = 0; i < experiment->spec->n_objectives; i++) {
        Importance importance = shares_of(experiment->spec, &results, i, G_MAXUINT);
        (call_flag(call, "json") ? print_json : print_bars)(experiment->spec, i, count,
                                                            &importance);
        g_free(importance.shares);
    }
    return 0;
}

const Command command_importance = {
    .name = "importance",
    .usage = "[NAME] [--json]",
    .summary = "Show which parameters matter",
    .examples = "  besom importance\n"
                "  besom importance digits --json\n",
    .flags = (const Flag[]){FLAG_JSON, {0}},
    .arguments_max = 1,
    .run = show_importance,
};
