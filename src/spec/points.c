#include "spec/points.h"

#include "spec/conditions.h"
#include "spec/params.h"
#include "spec/placeholder.h"
#include "spec/value.h"

static bool read_value(const Space *space, const Node *item, double *point, GError **error)
{
    int index = params_find(space, item->key, error);
    return index >= 0 &&
           params_read_value(&space->params[index], item, "value", &point[index], error);
}

static bool read_point(const Space *space, const Node *map, double *point, GError **error)
{
    space_default_point(space, point);
    for (guint i = 0; i < node_count(map); i++)
        if (!read_value(space, node_at(map, i), point, error))
            return false;
    return true;
}

static bool settle(const Spec *spec, const Node *map, double *point, GError **error)
{
    conditions_settle(spec, point);
    return conditions_allow(spec, point) ||
           fail_at(error, map, "this point breaks a constraint; change one of them");
}

bool spec_read_point(const Spec *spec, const SpecSetting *values, guint n_values, double *point,
                     GError **error)
{
    Place place = {.source = "queue"};
    g_autoptr(Node) map = node_new(NODE_MAP, place);
    for (const SpecSetting *at = values; at < values + n_values; at++)
        node_set(map, at->flag, node_new_scalar(at->value, !*at->value, place));
    return read_point(&spec->space, map, point, error) && settle(spec, map, point, error);
}

bool points_read(Spec *spec, const Node *list, GError **error)
{
    if (list->kind != NODE_LIST)
        return fail_expected(error, list, "a list such as [{lr: 0.01, layers: 2}]");
    for (guint i = 0; i < node_count(list); i++) {
        const Node *map = node_at(list, i);
        if (map->kind != NODE_MAP)
            return fail_expected(error, map, "a point such as {lr: 0.01, layers: 2}");
        double *point = g_new(double, spec->space.n_params + 1);
        g_ptr_array_add(spec->first_points, point);
        if (!read_point(&spec->space, map, point, error))
            return false;
    }
    return true;
}

bool points_check(const Spec *spec, const Node *list, GError **error)
{
    /* A worker's line has a seed. */
    if (spec->repeats > 1 && !spec->reuses && !placeholder_is_used(spec, BUILTIN_SEED))
        return fail_at(error, node_get(spec->document, "repeats"),
                       "the repeats of a point would all be alike; put {seed} in the command, as "
                       "in --seed={seed}, and have no parameter of that name");
    for (guint i = 0; i < spec->first_points->len; i++) {
        g_autofree double *point =
            g_memdup2(spec->first_points->pdata[i], (spec->space.n_params + 1) * sizeof *point);
        if (!settle(spec, node_at(list, i), point, error))
            return false;
    }
    return true;
}

bool points_read_repeats(Spec *spec, const Node *node, GError **error)
{
    guint64 repeats = 1;
    if (!value_whole(node, 1, REPEATS_MAX, &repeats, error))
        return false;
    spec->repeats = repeats;
    guint trials = spec->budget.trials;
    if (trials && trials < repeats)
        return fail_at(
            error, node,
            "a budget of %u trials cannot run one point %u times; each repeat is a trial", trials,
            spec->repeats);
    return true;
}
