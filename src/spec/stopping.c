#include "spec/stopping.h"

#include "spec/params.h"
#include "spec/value.h"

const char *const stopping_rule_names[] = {
    [STOPPING_NONE] = "none",     [STOPPING_AUTO] = "auto",           [STOPPING_ASHA] = "asha",
    [STOPPING_MEDIAN] = "median", [STOPPING_HYPERBAND] = "hyperband", NULL};

const char *stopping_kind_name(StoppingKind kind)
{
    return stopping_rule_names[kind];
}

bool stopping_read_rule(Spec *spec, const Node *node, GError **error)
{
    int index = value_keyword(node, stopping_rule_names, error);
    spec->stopping.kind = MAX(index, 0);
    if (spec->stopping.kind != STOPPING_NONE && spec->repeats > 1)
        return fail_at(error, node,
                       "repeats that were stopped at different steps have no mean; leave out "
                       "either stopping or repeats");
    if (spec->stopping.kind != STOPPING_NONE && spec->search == SEARCH_PBT)
        return fail_at(error, node,
                       "pbt replaces its poor members instead of stopping them; leave this out");
    return index >= 0;
}

/* A file's setting may lie idle, so that one flag can turn its rule off. A flag's is a mistake. */
static bool check_is_used(bool is_used, const Node *node, const char *needs, GError **error)
{
    return is_used || node->place.line > 0 ||
           fail_at(error, node, "this has no effect without %s", needs);
}

bool stopping_read_min_step(Spec *spec, const Node *node, GError **error)
{
    if (spec->stopping.kind == STOPPING_HYPERBAND)
        return fail_at(error, node,
                       "hyperband has rungs of its own; set 'hyperband: {min_iter: 3}'");
    return check_is_used(spec->stopping.kind != STOPPING_NONE, node, "--stopping", error) &&
           value_number(node, &spec->stopping.min_step, error) &&
           (spec->stopping.min_step > 0 || fail_expected(error, node, "a step above 0"));
}

bool stopping_read_reduction(Spec *spec, const Node *node, GError **error)
{
    return check_is_used(spec->stopping.kind == STOPPING_ASHA, node, "--stopping asha", error) &&
           value_count(node, 2, REDUCTION_MAX, &spec->stopping.reduction, error);
}

bool stopping_read_checkpoints(Spec *spec, const Node *node, GError **error)
{
    return value_bool(node, &spec->has_checkpoints, error) &&
           (spec->has_checkpoints || spec->search != SEARCH_PBT ||
            fail_at(error, node, "pbt works by copying checkpoints; leave this out"));
}

bool stopping_read_interval(Spec *spec, const Node *node, GError **error)
{
    return check_is_used(spec->search == SEARCH_PBT, node, "--search pbt", error) &&
           value_count(node, 1, INTERVAL_MAX, &spec->interval, error);
}

bool stopping_read_fixed(Spec *spec, const Node *list, GError **error)
{
    bool is_list = list->kind == NODE_LIST;
    for (guint i = 0; i < (is_list ? node_count(list) : 1); i++) {
        const Node *name = is_list ? node_at(list, i) : list;
        int index = value_name(name, error) ? params_find(&spec->space, name, error) : -1;
        if (index < 0)
            return false;
        spec->space.params[index].fixed = true;
    }
    return check_is_used(spec->search == SEARCH_PBT, list, "--search pbt", error);
}

static void add_rung(Stopping *stopping, double step)
{
    guint count = stopping->n_rungs;
    if (step >= 1 && step <= INTERVAL_MAX && count < FIXED_RUNGS_MAX &&
        (count == 0 || (guint)step > stopping->rungs[count - 1]))
        stopping->rungs[stopping->n_rungs++] = (guint)step;
}

/* With the same arithmetic as W&B, so that each step is rounded down to the same. */
static bool place_rungs(Stopping *stopping, const Node *map, GError **error)
{
    const Node *least = node_get(map, "min_iter"), *most = node_get(map, "max_iter");
    const Node *brackets = node_get(map, "s");
    if (most ? !brackets : !least)
        return fail_at(error, map, "hyperband needs either min_iter, or max_iter and s");
    guint given, count = BRACKETS_MAX;
    if (!value_count(most ? most : least, 1, INTERVAL_MAX, &given, error) ||
        (most && !value_count(brackets, 1, BRACKETS_MAX, &count, error)))
        return false;
    double steps[BRACKETS_MAX + 1] = {given};
    for (guint i = 1; i <= count; i++)
        steps[i] = most ? steps[i - 1] / stopping->eta : steps[i - 1] * stopping->eta;
    for (guint i = 0; i < count; i++)
        add_rung(stopping, steps[most ? count - i : i]);
    return stopping->n_rungs > 0 ||
           fail_at(error, map, "max_iter is below eta, which leaves no rung; raise it");
}

bool stopping_settle_hyperband(Spec *spec, GError **error)
{
    Stopping *stopping = &spec->stopping;
    const Node *map = node_get(spec->document, "hyperband");
    const Node *eta = node_get(map, "eta"), *strict = node_get(map, "strict");
    if (stopping->kind != STOPPING_HYPERBAND)
        return true;
    if (!map)
        return fail_at(error, node_get(spec->document, "stopping"),
                       "hyperband needs its rungs; in the file write 'hyperband: {min_iter: 3}'");
    bool is_strict = true;
    stopping->eta = 3;
    if ((eta && !value_number(eta, &stopping->eta, error)) ||
        (strict && !value_bool(strict, &is_strict, error)))
        return false;
    stopping->is_lenient = !is_strict;
    return stopping->eta > 1 ? place_rungs(stopping, map, error)
                             : fail_expected(error, eta, "a number above 1");
}

bool stopping_check_population(const Spec *spec, GError **error)
{
    const Node *search = node_get(spec->document, "search");
    if (spec->search != SEARCH_PBT)
        return true;
    if (spec->budget.trials < 2 || spec->budget.trials > MEMBERS_MAX)
        return fail_at(error, search,
                       "pbt needs the size of its population, from 2 to %d; give it as --trials, "
                       "or in the file as 'budget: {trials: 8}'",
                       MEMBERS_MAX);
    if (spec->repeats > 1)
        return fail_at(error, search, "the members of a population cannot have repeats");
    if (spec->score == SCORE_BEST)
        return fail_at(error, search,
                       "pbt copies a member as it last was, so it cannot go by `score: best`");
    return true;
}
