#include "base/clock.h"
#include "base/json.h"
#include "base/number.h"
#include "cli/command.h"
#include "cli/show/csv.h"
#include "cli/show/describe.h"
#include "cli/show/table.h"
#include "view/json_view.h"

#include <math.h>

typedef struct {
    const Experiment *experiment;
    Table *table;
    GString *line;
    bool has_curves;
    GError *error;
} Listing;

static void put_row_cb(const TrialRecord *record, const char *json G_GNUC_UNUSED, void *data)
{
    const Listing *listing = data;
    Table *table = listing->table;
    table_cell(table, "", "%u", record->id);
    table_cell(table, style_of_state(table->style, record->state), "%s",
               trial_state_name(record->state));
    describe_cells(table, listing->experiment->spec, record);
    double until = trial_state_is_active(record->state) ? clock_unix_s() : record->ended;
    NumberText took = number_duration(until - record->started);
    table_cell(table, "", "%" G_GUINT64_FORMAT, record->reports);
    table_cell(table, "", "%s", isnan(until - record->started) ? "" : took.text);
    table_cell(table, table->style->faint, "%s", record->error ? record->error : "");
    table_end_row(table);
}

static bool print_table(const Experiment *experiment, TrialQuery query, GError **error)
{
    const Spec *spec = experiment->spec;
    for (g_auto(Table) table = table_to(stdout); table_pass(&table);) {
        table_titles(&table, (const char *[]){"trial", "state", NULL});
        describe_titles(&table, spec);
        table_titles(&table, (const char *[]){"reports", "time", NULL});
        table_end_row(&table);
        Listing listing = {.experiment = experiment, .table = &table};
        if (!experiment_each_trial(experiment, query, put_row_cb, &listing, error))
            return false;
    }
    return true;
}

static void print_json_cb(const TrialRecord *record, const char *params_json, void *data)
{
    Listing *listing = data;
    GString *line = g_string_truncate(listing->line, 0);
    const Spec *spec = listing->experiment->spec;
    json_view_open_trial(line, spec, record, params_json);
    for (guint i = 0; listing->has_curves && i < spec->n_objectives && !listing->error; i++) {
        g_autofree char *key = i ? g_strconcat("curve of ", spec->objectives[i].name, NULL) : NULL;
        json_put_key(line, key ? key : "curve");
        json_view_curve(line, listing->experiment, record->id, i, G_MAXUINT, &listing->error);
    }
    if (!listing->error)
        puts(g_string_append_c(line, '}')->str);
}

static void print_json(const Experiment *experiment, TrialQuery query, bool has_curves,
                       GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    Listing listing = {.experiment = experiment, .line = line, .has_curves = has_curves};
    if (experiment_each_trial(experiment, query, print_json_cb, &listing, error) && listing.error)
        g_propagate_error(error, g_steal_pointer(&listing.error));
    g_clear_error(&listing.error);
}

static bool read_query(const Call *call, TrialQuery *query, GError **error)
{
    const char *states = call_flag(call, "state"), *top = call_flag(call, "top");
    *query = (TrialQuery){.best_first = top};
    if (call_flag(call, "csv") && (call_flag(call, "json") || call_flag(call, "curves")))
        return fail(error, ERROR_MISTAKE, "--csv goes with neither --json nor --curves");
    return (!states || trial_states_read(states, "--state", &query->state_mask, error)) &&
           (!top || call_count(top, "--top", &query->limit, error));
}

static int trials(const Call *call, GError **error)
{
    TrialQuery query;
    if (!read_query(call, &query, error))
        return ERROR_MISTAKE;
    g_autoptr(Experiment) experiment = call_open_experiment(call_argument(call, 0), error);
    if (!experiment)
        return ERROR_MISTAKE;
    if (call_flag(call, "csv"))
        csv_print_trials(experiment, query, error);
    else if (call_flag(call, "json") || call_flag(call, "curves"))
        print_json(experiment, query, call_flag(call, "curves"), error);
    else
        print_table(experiment, query, error);
    return 0;
}

const Command command_trials = {
    .name = "trials",
    .usage = "[NAME] [flags]",
    .summary = "List an experiment's trials",
    .examples = "  besom trials --top 10\n"
                "  besom trials digits --state failed\n"
                "  besom trials digits --csv > digits.csv\n",
    .flags = (const Flag[]){{"top", 0, "N", "Only the best N, best first"},
                            {"state", 0, "STATE,...", "Only trials in these states"},
                            {"json", 0, NULL, "Print one JSON object a line"},
                            {"curves", 0, NULL, "As --json, with each objective's curve"},
                            {"csv", 0, NULL, "Print CSV, for a spreadsheet"},
                            {0}},
    .arguments_max = 1,
    .run = trials,
};
