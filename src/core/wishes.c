/* Trials that the user asks for: a point of their own, or another go at one that has lapsed. */
#include "core/state.h"

#include "core/shortage.h"
#include "trial/rerun.h"

/* Of the budget, once the waiting trials have had theirs. */
static guint room_left(const Core *core)
{
    guint left = run_budget_left(core);
    return left - MIN(left, core->waiting.length);
}

GPtrArray *core_choose_reruns(const Core *core, guint named, GError **error)
{
    g_autoptr(GPtrArray) lapsed = g_ptr_array_new();
    for (GTreeNode *at = g_tree_node_first(core->lapsed); at; at = g_tree_node_next(at))
        g_ptr_array_add(lapsed, ((Trial *)g_tree_node_value(at))->record);
    g_autoptr(GPtrArray) chosen = rerun_choose(core->spec, lapsed, named);
    return rerun_check(core->spec, chosen, named, room_left(core), error) ? g_steal_pointer(&chosen)
                                                                          : NULL;
}

/* The searcher and the stopping rule take its next result in place of its failure. */
void wishes_on_rerun(Core *core, guint id, bool lacks_checkpoint)
{
    Trial *trial = g_tree_lookup(core->lapsed, GUINT_TO_POINTER(id));
    g_assert(trial);
    g_tree_steal(core->lapsed, GUINT_TO_POINTER(id));
    core->spent -= trial_state_is_spent(trial->record->state);
    core->blind_failures = 0;
    core->last_failed = core->last_failed == id ? 0 : core->last_failed;
    rerun_reopen(trial->record, lacks_checkpoint);
    standings_reopen(core->standings, id);
    trial_revive(core, trial);
}

/* 0 if there is none. */
static guint trial_with(const Core *core, const double *point)
{
    const Space *space = &core->spec->space;
    for (guint i = 0; i < core->points->len; i += 1 + space->n_params) {
        const double *entry = &g_array_index(core->points, double, i);
        if (space_same_point(space, entry + 1, point))
            return (guint)*entry;
    }
    return 0;
}

guint core_check_point(const Core *core, const double *point, GError **error)
{
    const Spec *spec = core->spec;
    guint twin = trial_with(core, point);
    Demand demand;
    if (spec->search == SEARCH_PBT) {
        error_set(error, ERROR_MISTAKE,
                  "a population takes no new members; give its first ones as `points`");
    } else if (twin) {
        error_set(error, ERROR_MISTAKE, "trial %u has these values already", twin);
    } else if (room_left(core) < spec->repeats) {
        error_set(error, ERROR_MISTAKE,
                  "the budget has no room for it; `besom set trials=%u` makes some",
                  core->spent + core->active.length + core->paused.length + core->waiting.length +
                      spec->repeats);
    } else if (!demand_at(spec, &core->offer, point, &demand, error)) {
        return 0;
    } else if (room_try(&core->sizing.best, &demand) != SHORT_OF_NOTHING) {
        g_autofree char *why = shortage_describe_for_good(&core->offer, &demand);
        error_set(error, ERROR_MISTAKE, "this point can never run: it %s", why);
    } else {
        return core->last_id + 1;
    }
    return 0;
}

/* It takes the number of any suggestion that is no trial yet. The searcher then forgets that one,
 * and so is free to make it again. */
void wishes_on_queued(Core *core, const double *point)
{
    core->is_suggestion_void = core->is_suggesting;
    core->has_point = false;
    queue_remember_point(core, point);
    TrialRecord *record = queue_admit_point(core);
    record->is_queued = true;
    Action recall = {ACTION_RECALL, .record = record,
                     .point = point_of_trial(core->spec, record->id)};
    g_array_append_val(core->actions, recall);
}
