#include "base/number.h"
#include "cli/command.h"
#include "cli/show/table.h"
#include "outpost/outpost.h"
#include "store/home.h"
#include "view/json_view.h"

enum { NAME, STATE, TRIALS, BEST, STARTED, TOOK, COLUMNS };

static bool print_json(const Experiment *experiment, GError **error)
{
    g_autoptr(GString) json = g_string_new(NULL);
    if (!json_view_experiment(json, experiment, error))
        return false;
    puts(json->str);
    return true;
}

static bool add_row(GPtrArray *rows, const Experiment *experiment, GError **error)
{
    Tally tally;
    if (!experiment_tally(experiment, &tally, error))
        return false;
    const Spec *spec = experiment->spec;
    g_autoptr(GDateTime) created = g_date_time_new_from_unix_local((gint64)experiment->created);
    char **cells = g_new0(char *, COLUMNS + 1);
    cells[NAME] = g_strdup(experiment->name);
    cells[STATE] = g_strdup(run_state_name(experiment->state));
    cells[TRIALS] = spec->budget.trials ? g_strdup_printf("%u/%u", tally.spent, spec->budget.trials)
                                        : g_strdup_printf("%u", tally.spent);
    cells[BEST] = tally.best.is_scored ? g_strconcat(spec->objectives[0].name, "=",
                                                     number_brief(tally.best.scores[0]).text, NULL)
                                       : g_strdup("");
    cells[STARTED] = g_date_time_format(created, "%F %R");
    cells[TOOK] = g_strdup(number_duration(experiment->elapsed_s).text);
    g_ptr_array_add(rows, cells);
    return true;
}

static void print_table(const GPtrArray *rows)
{
    for (g_auto(Table) table = table_to(stdout); table_pass(&table);) {
        table_titles(&table,
                     (const char *[]){"name", "state", "trials", "best", "started", "time", NULL});
        table_end_row(&table);
        for (guint i = 0; i < rows->len; i++) {
            for (char **cell = rows->pdata[i]; *cell; cell++)
                table_cell(&table, "", "%s", *cell);
            table_end_row(&table);
        }
    }
}

static int list(const Call *call, GError **error)
{
    bool as_json = call_flag(call, "json");
    g_autoptr(GPtrArray) folders = home_list();
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (guint i = 0; i < folders->len; i++) {
        /* One that cannot be read must not hide the others. */
        GError *trouble = NULL;
        outpost_refresh(folders->pdata[i]);
        g_autoptr(Experiment) experiment = experiment_open(folders->pdata[i], &trouble);
        if (!experiment ||
            !(as_json ? print_json(experiment, &trouble) : add_row(rows, experiment, &trouble)))
            call_keep_error(error, trouble);
    }
    g_autofree char *home = home_path();
    if (folders->len == 0)
        style_print_line(stderr, "There are no experiments in %s; `besom run` starts one.", home);
    else if (!as_json)
        print_table(rows);
    return 0;
}

const Command command_list = {
    .name = "list",
    .usage = "[--json]",
    .summary = "List the experiments, oldest first",
    .examples = "  besom list\n"
                "  BESOM_HOME=/scratch/runs besom list --json\n",
    .flags = (const Flag[]){FLAG_JSON, {0}},
    .run = list,
};
