#include "cli/show/describe.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/show/table.h"
#include "core/shortage.h"
#include "search/searcher.h"
#include "search/stopper.h"
#include "spec/render.h"

#include <math.h>
#include <string.h>

static const double SILENCE_SHOWN_S = 2;

static char *describe_value(const Param *param, double value)
{
    if (param->kind == PARAM_FLOAT && !param->step && isfinite(value))
        return g_strdup_printf("%.5g", value);
    g_autofree char *text = render_value(param, value);
    return text_printable(text);
}

char *describe_params(const Space *space, const double *point)
{
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < space->n_params; i++) {
        if (space->params[i].kind == PARAM_CONSTANT || isnan(point[i]))
            continue;
        g_autofree char *value = describe_value(&space->params[i], point[i]);
        g_string_append_printf(out, "%s%s=%s", out->len ? " " : "", space->params[i].name, value);
    }
    return g_string_free(out, FALSE);
}

void describe_param_titles(Table *table, const Space *space)
{
    for (guint i = 0; i < space->n_params; i++)
        if (space->params[i].kind != PARAM_CONSTANT)
            table_cell(table, table->style->strong, "%s", space->params[i].name);
}

void describe_param_cells(Table *table, const Space *space, const double *point)
{
    for (guint i = 0; i < space->n_params; i++) {
        if (space->params[i].kind == PARAM_CONSTANT)
            continue;
        g_autofree char *value = describe_value(&space->params[i], point[i]);
        table_cell(table, "", "%s", value);
    }
}

void describe_titles(Table *table, const Spec *spec)
{
    for (guint i = 0; i < spec->n_objectives; i++)
        table_cell(table, table->style->strong, "%s", spec->objectives[i].name);
    describe_param_titles(table, &spec->space);
}

void describe_cells(Table *table, const Spec *spec, const TrialRecord *record)
{
    for (guint i = 0; i < spec->n_objectives; i++) {
        NumberText score = number_brief(record->scores[i]);
        table_cell(table, "", "%s", isnan(record->scores[i]) ? "" : score.text);
    }
    describe_param_cells(table, &spec->space, record->point);
}

char *describe_origin(const Spec *spec, guint trial)
{
    guint first = point_first_trial(spec, point_of_trial(spec, trial));
    return spec->repeats == 1
               ? g_strdup_printf("trial %u", trial)
               : g_strdup_printf("the mean of trials %u-%u", first, first + spec->repeats - 1);
}

char *describe_score(const Spec *spec, const TrialRecord *record)
{
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < spec->n_objectives; i++)
        if (!isnan(record->scores[i]))
            g_string_append_printf(out, "%s%s=%s", out->len ? " " : "", spec->objectives[i].name,
                                   number_brief(record->scores[i]).text);
    return g_string_free(out, FALSE);
}

char *describe_best(const Spec *spec, guint objective, const TrialRecord *record,
                    const Style *style)
{
    g_autofree char *score = describe_score(spec, record);
    g_autofree char *origin = describe_origin(spec, record->id);
    g_autofree char *params = describe_params(&spec->space, record->point);
    bool is_one_of_many = spec->n_objectives > 1;
    return g_strdup_printf("best%s%s: %s%s%s in %s  %s%s%s", is_one_of_many ? " " : "",
                           is_one_of_many ? spec->objectives[objective].name : "", style->good,
                           score, style->off, origin, style->faint, params, style->off);
}

char *describe_active(const Spec *spec, const TrialRecord *record, double silent_s,
                      const Style *style)
{
    g_autofree char *score = describe_score(spec, record);
    g_autofree char *params = describe_params(&spec->space, record->point);
    GString *out = g_string_new(NULL);
    g_string_printf(out, "  trial %u %s%s%s %s", record->id, style_of_state(style, record->state),
                    trial_state_name(record->state), style->off,
                    number_duration(round(fmax(clock_unix_s() - record->started, 1))).text);
    if (silent_s >= SILENCE_SHOWN_S)
        g_string_append_printf(out, ", %ssilent for %s%s", style->warning,
                               number_duration(round(silent_s)).text, style->off);
    g_string_append_printf(out, "%s%s  %s%s%s", *score ? ": " : "", score, style->faint, params,
                           style->off);
    return g_string_free(out, FALSE);
}

char *describe_wait(guint trial, const char *reason, const Style *style)
{
    g_autofree char *who = trial ? g_strdup_printf("trial %u", trial) : g_strdup("the next trial");
    g_autofree char *shown = text_printable(reason);
    return g_strdup_printf("%s %swaits:%s %s", who, style->warning, style->off, shown);
}

char *describe_counts(const guint counts[TRIAL_STATE_COUNT])
{
    GString *out = g_string_new(NULL);
    g_string_printf(out, "%u done", counts[TRIAL_DONE]);
    for (TrialState state = 0; state < TRIAL_STATE_COUNT; state++)
        if (counts[state] > 0 && state != TRIAL_DONE)
            g_string_append_printf(out, ", %u %s", counts[state], trial_state_name(state));
    return g_string_free(out, FALSE);
}

char *describe_path(const char *path)
{
    g_autofree char *here = g_get_current_dir();
    bool is_below = g_str_has_prefix(path, here) && path[strlen(here)] == '/';
    return text_printable(is_below ? path + strlen(here) + 1 : path);
}

char *describe_budget(const Spec *spec)
{
    GString *out = g_string_new(NULL);
    double total = spec_trials_max(spec);
    if (isfinite(total))
        g_string_printf(out, "%s%s trial%s",
                        total == spec->budget.trials || total == 1 ? "" : "all ",
                        number_brief(total).text, text_plural(total));
    if (spec->budget.time_s)
        g_string_append_printf(out, "%s%s", out->len ? " or " : "",
                               number_duration(spec->budget.time_s).text);
    if (spec->budget.cost)
        g_string_append_printf(out, "%s%s", out->len ? " or " : "",
                               number_dollars(spec->budget.cost).text);
    if (!isnan(spec->budget.target))
        g_string_append_printf(out, "%suntil it reaches %s", out->len ? " or " : "",
                               number_exact(spec->budget.target).text);
    if (out->len == 0)
        g_string_append(out, "until it is stopped");
    return g_string_free(out, FALSE);
}

static void describe_reserve(FILE *out, const Spec *spec, const char *billed)
{
    if (spec->budget.cost)
        fprintf(out, "the budget keeps back what all %s cost in %s, for stopping them\n", billed,
                number_duration(spec->backend.stop_allowance_s).text);
}

static void describe_instances(FILE *out, const Spec *spec)
{
    const BackendSpec *backend = &spec->backend;
    g_autofree char *types = g_strjoinv(", else ", backend->instance_types);
    fprintf(out, "trials run on %s, each on %u%s instance%s of %s\n",
            backend_kind_name(backend->kind), backend->instance_count,
            backend->is_spot ? " spot" : "", text_plural(backend->instance_count), types);
    describe_reserve(out, spec, "instances");
}

static void describe_engine(FILE *out, const Capacity *capacity)
{
    const Resources *resources = capacity->offer.resources;
    const char *gpus = resources->gives_gpus || resources->gives_gpu_memory
                           ? ""
                           : ", with no GPU; --gpus asks for some";
    if (capacity->supply)
        style_print_line(out, "trials run on the cluster %s in %s%s",
                         capacity->supply->cluster->name, capacity->supply->cluster->region, gpus);
    else
        fprintf(out, "trials run on %s%s\n", backend_kind_name(capacity->spec->backend.kind), gpus);
    describe_reserve(out, capacity->spec, "machines");
}

static void describe_machine(FILE *out, const Capacity *capacity)
{
    const Offer *offer = &capacity->offer;
    const Resources *resources = offer->resources;
    if (capacity->spec->backend.image)
        style_print_line(out, "trials run in containers of %s%s%s", capacity->spec->backend.image,
                         capacity->runtime ? ", with " : "",
                         capacity->runtime ? capacity->runtime->program : "");
    if (devices_remark(capacity->devices))
        fprintf(out, "no GPU can be used: %s\n", devices_remark(capacity->devices));
    for (int pool = 0; pool < POOL_FIRST_CUSTOM; pool++)
        if (resources->capacity[pool] > capacity->sizing.best.pools[pool])
            fprintf(out, "capacity cannot raise %s above what this machine has\n",
                    resources->pool_names[pool]);

    const Demand *smallest = capacity->sizing.smallest;
    g_autofree char *needs = demand_describe(offer, smallest);
    g_autofree char *gpus = machine_name_gpus(offer->machine, offer->gpus & ~offer->drained);
    if (!resources->gives_gpus && !resources->gives_gpu_memory && demand_gpus(smallest) > 0)
        fputs("this machine has GPUs, so each trial gets one; --gpus changes that\n", out);
    if (*needs)
        fprintf(out, "each trial needs %s%s%s", resources->varies ? "as little as " : "", needs,
                resources->learns_gpu_memory ? ", with as much memory as earlier ones used" : "");
    if (*needs)
        fprintf(out, "%s%s\n", *gpus ? "; using GPU " : "", gpus);
}

void describe_experiment(FILE *out, const char *name, const Capacity *capacity)
{
    const Spec *spec = capacity->spec;
    const Style *style = style_for(out);
    g_autofree char *search = search_describe(spec);
    g_autofree char *budget = describe_budget(spec);
    g_autofree char *shown_name = text_printable(name);
    fprintf(out, "%s%s%s: ", style->strong, shown_name, style->off);
    for (const Objective *at = spec->objectives; at < spec->objectives + spec->n_objectives; at++)
        fprintf(out, "%s %s, ", at->maximize ? "maximize" : "minimize", at->name);
    fprintf(out, "%s, seed %" G_GUINT64_FORMAT "\n", budget, spec->seed);

    for (g_auto(Table) table = table_to(out); table_pass(&table);) {
        table.indent = "  ";
        for (guint i = 0; i < spec->space.n_params; i++) {
            g_autofree char *kind = render_kind(&spec->space.params[i]);
            table_cell(&table, style->accent, "%s", spec->space.params[i].name);
            table_cell(&table, "", "%s", kind);
            table_end_row(&table);
        }
    }
    fprintf(out, "search%s: %s", spec->search == SEARCH_AUTO ? " (auto)" : "", search);
    if (spec->search == SEARCH_PBT)
        fprintf(out, ", replacing the worst quarter of %u members every %u report%s",
                spec->budget.trials, spec->interval, text_plural(spec->interval));
    fputc('\n', out);
    g_autofree char *rule = spec->stopping.kind ? stopping_describe(spec) : NULL;
    if (rule)
        fprintf(out, "stopping: %s\n", rule);
    if (spec->repeats > 1)
        fprintf(out, "each point is scored by the mean of %u trials%s\n", spec->repeats,
                spec->budget.trials % spec->repeats ? "; the budget leaves the last one short"
                                                    : "");
    for (char **used = spec->used; used && *used; used++)
        style_print_line(out, "using the rules in %s", *used);
    if (spec->pass_reason)
        style_print_line(out, "%s", spec->pass_reason);
    if (spec_has_quota(spec))
        describe_instances(out, spec);
    else if (capacity->offer.is_remote)
        describe_engine(out, capacity);
    else
        describe_machine(out, capacity);
    const Sizing *sizing = &capacity->sizing;
    if (spec_has_quota(spec) && spec->parallel == PARALLEL_WHAT_FITS)
        fputs("as many at once as the quota allows", out);
    else
        fprintf(out, "%s%u at once (%s)",
                capacity->offer.resources->varies || spec_has_quota(spec) ? "up to " : "",
                sizing->parallel, sizing->reason);
    if (!capacity->offer.resources->gives_cpus && !capacity->offer.is_remote)
        fprintf(out, ", with %u thread%s each", sizing->threads, text_plural(sizing->threads));
    fputc('\n', out);
}
