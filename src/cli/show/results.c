#include "cli/show/results.h"

#include "base/number.h"
#include "base/text.h"
#include "cli/show/describe.h"
#include "cli/show/table.h"
#include "spec/conditions.h"
#include "spec/render.h"
#include "store/home.h"
#include "view/command_line.h"

#include <math.h>

static void print_defaults(const Experiment *experiment, const TrialRecord *best)
{
    const Space *space = &experiment->spec->space;
    g_autofree double *point = g_new(double, space->n_params);
    if (!space_default_point(space, point))
        return;
    conditions_settle(experiment->spec, point);
    g_autoptr(TrialRecord) first = experiment_trial(experiment, 1, NULL);
    /* The defaults are skipped when they break a constraint or cannot fit. */
    if (!first || !space_same_point(space, point, first->point))
        return;
    g_autoptr(Standings) standings = standings_new(experiment->spec);
    PointResult defaults = {0};
    for (guint id = 1; id <= experiment->spec->repeats; id++) {
        g_autoptr(TrialRecord) record = experiment_trial(experiment, id, NULL);
        if (record)
            standings_add(standings, record, &defaults);
    }
    if (best->id == 1)
        fputs(", with the defaults", stdout);
    else if (defaults.is_scored)
        printf("; the defaults gave %s", number_brief(defaults.scores[0]).text);
}

static void print_params(const Space *space, const double *point)
{
    for (g_auto(Table) table = table_to(stdout); table_pass(&table);) {
        table.indent = "  ";
        for (guint i = 0; i < space->n_params; i++) {
            if (isnan(point[i]))
                continue;
            g_autofree char *value = render_value(&space->params[i], point[i]);
            table_cell(&table, table.style->accent, "%s", space->params[i].name);
            table_cell(&table, "", "%s", value);
            table_end_row(&table);
        }
    }
}

/* The values that a member of a population was trained with, stage by stage. */
static void print_schedule(const Spec *spec, const TrialRecord *record)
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

static void print_checkpoint(const Experiment *experiment, guint trial)
{
    g_autofree char *folder = home_checkpoint_folder(experiment->folder, trial);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    g_autofree char *shown = describe_path(folder);
    if (entries && g_dir_read_name(entries))
        printf("its checkpoint is in %s\n", shown);
}

static bool print_best(const Experiment *experiment, const PointResult *result, GError **error)
{
    g_autoptr(TrialRecord) best = experiment_result_trial(experiment, result, error);
    if (!best)
        return false;
    const Spec *spec = experiment->spec;
    const Style *style = style_for(stdout);
    g_autofree char *origin = describe_origin(spec, best->id);
    NumberText score = (spec->repeats > 1 ? number_brief : number_exact)(best->scores[0]);
    printf("best: %s%s=%s%s in %s%s", style->good, spec->objectives[0].name, score.text, style->off,
           origin, best->state == TRIAL_PRUNED ? ", which was cut short, as were all" : "");
    if (spec->search == SEARCH_PBT) {
        puts(", by this schedule:");
        print_schedule(spec, best);
        print_checkpoint(experiment, best->id);
        return true;
    }
    print_defaults(experiment, best);
    putchar('\n');
    print_params(&spec->space, best->point);
    print_checkpoint(experiment, best->id);
    g_autofree char *command = command_line_of(experiment, best, true);
    printf("\n%s\n", command);
    return true;
}

bool results_print_front(const Experiment *experiment, const GArray *front, guint most,
                         GError **error)
{
    const Spec *spec = experiment->spec;
    if (spec->n_objectives == 1 || front->len == 0)
        return front->len == 0 || print_best(experiment, (PointResult *)front->data, error);
    printf("the Pareto front has %u point%s:\n", front->len, text_plural(front->len));
    for (g_auto(Table) table = table_to(stdout); table_pass(&table);) {
        table.indent = "  ";
        table_titles(&table, (const char *[]){spec->repeats > 1 ? "first trial" : "trial", NULL});
        describe_titles(&table, spec);
        table_end_row(&table);
        for (guint i = 0; i < MIN(front->len, most); i++) {
            g_autoptr(TrialRecord) record =
                experiment_result_trial(experiment, &g_array_index(front, PointResult, i), error);
            if (!record)
                return false;
            table_cell(&table, "", "%u", record->id);
            describe_cells(&table, spec, record);
            table_end_row(&table);
        }
    }
    g_autofree char *best = text_besom_line("best", experiment->name);
    if (front->len > most)
        printf("  ... `%s` has them all\n", best);
    return true;
}

void results_print_standing(const Experiment *experiment, const Tally *tally)
{
    static const char *const verbs[RUN_STATE_COUNT] = {
        [RUN_RUNNING] = "has been running for", [RUN_FINISHED] = "finished after",
        [RUN_STOPPED] = "was stopped after",    [RUN_INTERRUPTED] = "was interrupted after",
        [RUN_FAILED] = "failed after",          [RUN_CRASHED] = "crashed after",
    };
    const Style *style = style_for(stdout);
    g_autofree char *name = text_printable(experiment->name);
    g_autofree char *note = text_printable(experiment->note ? experiment->note : "");
    g_autofree char *counts = describe_counts(tally->counts);
    printf("%s%s%s %s %s%s%s\ntrials: %s\n", style->strong, name, style->off,
           verbs[experiment->state], number_duration(experiment->elapsed_s).text,
           !*note                             ? ""
           : experiment->state == RUN_RUNNING ? "; waiting: "
                                              : ": ",
           note, counts);
    if (!isnan(experiment->cost))
        printf("cost: %s\n", number_dollars(experiment->cost).text);
}
