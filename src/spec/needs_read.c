/* Reads the keys `capacity` and `resources`. */
#include "spec/rules.h"

#include "base/text.h"
#include "spec/value.h"

#include <string.h>

/* The need of that name, or NEEDS_MAX. */
static guint find_need(const Resources *resources, const char *name)
{
    for (guint need = 0; need < NEED_FIRST_POOL + resources->n_pools; need++)
        if (g_str_equal(name, need_name(resources, need)))
            return need;
    return NEEDS_MAX;
}

/* "; did you mean ...?" among the needs so far, or "". */
static char *suggest_need(const Resources *resources, const char *name)
{
    const char *names[NEEDS_MAX + 2] = {"workers"};
    for (guint need = 0; need < NEED_FIRST_POOL + resources->n_pools; need++)
        names[need + 1] = need_name(resources, need);
    return text_did_you_mean(g_str_equal(name, "mem") ? "memory" : name, names);
}

static bool add_pool(Resources *resources, const Node *key, GError **error)
{
    static const char *const reserved[] = {"count", "gpu_memory", "workers", "why", NULL};
    static const char *const slips[] = {"cpu", "gpu", "cpus", "gpus", "mem", "memory", NULL};
    g_autofree char *lower = g_ascii_strdown(key->text, -1);
    if (g_strv_contains(slips, lower)) {
        g_autofree char *nearest = suggest_need(resources, key->text);
        return fail_at(error, key, "unknown key '%s'%s", key->text, nearest);
    }
    if (g_strv_contains(reserved, key->text))
        return fail_at(error, key,
                       "'%s' has no capacity; give cpus, memory, gpus or a resource of your own",
                       key->text);
    if (resources->n_pools == POOLS_MAX)
        return fail_at(error, key, "more than %d resources of your own, which is the limit",
                       POOLS_MAX - POOL_FIRST_CUSTOM);
    resources->pool_names[resources->n_pools++] = key->text;
    return params_check_name(key, "a resource", error);
}

bool rules_read_capacity(Spec *spec, const Node *map, GError **error)
{
    Rules *rules = spec->rules;
    if (map->kind != NODE_MAP)
        return fail_expected(error, map, "a map such as {cpus: 8, licences: 2}");
    for (guint i = 0; i < node_count(map); i++) {
        const Node *node = node_at(map, i);
        guint need = find_need(&rules->resources, node->key->text);
        if (need == NEEDS_MAX || need == NEED_COUNT || need == NEED_GPU_MEMORY) {
            need = NEED_FIRST_POOL + rules->resources.n_pools;
            if (!add_pool(&rules->resources, node->key, error))
                return false;
        }
        rules->capacity[need] = rules_add(rules, node, node->key->text, error);
        if (!rules->capacity[need])
            return false;
    }
    return true;
}

static bool fail_unknown_need(const Resources *resources, const Node *key, GError **error)
{
    g_autofree char *nearest = suggest_need(resources, key->text);
    if (g_str_equal(key->text, "workers"))
        return fail_at(error, key, "workers cannot have workers; give each group a name");
    if (*nearest)
        return fail_at(error, key, "unknown resource '%.60s'%s", key->text, nearest);
    return fail_at(error, key,
                   "unknown resource '%.60s'; if it is one of your own, say how many there are, as "
                   "in 'capacity: {%.60s: 2}'",
                   key->text, key->text);
}

static bool read_need(Rules *rules, BundleRules *bundle, const Node *node, GError **error)
{
    const char *name = node->key->text;
    guint need = find_need(&rules->resources, name);
    if (need == NEEDS_MAX)
        return fail_unknown_need(&rules->resources, node->key, error);
    if (need == NEED_COUNT && !bundle->name)
        return fail_at(error, node->key, "a trial has one main process; move 'count' to 'workers'");
    Formula *formula = bundle->needs[need] = rules_add(rules, node, name, error);
    if (!formula)
        return false;
    formula->group = bundle->name;
    formula->rules = true;
    g_autofree char *full_name =
        bundle->name ? g_strconcat(bundle->name, ".", name, NULL) : g_strdup(name);
    g_hash_table_insert(rules->needs, rules_spelling(full_name), formula);
    return true;
}

static bool read_bundle(Rules *rules, BundleRules *bundle, const Node *map, GError **error)
{
    if (map->kind != NODE_MAP)
        return fail_expected(error, map, "a map such as {cpus: 4}");
    for (guint i = 0; i < node_count(map); i++) {
        const Node *node = node_at(map, i);
        bool is_need = !g_str_equal(node->key->text, "why") &&
                       (bundle->name || !g_str_equal(node->key->text, "workers"));
        if (is_need && !read_need(rules, bundle, node, error))
            return false;
    }
    if (bundle->name && !bundle->needs[NEED_COUNT])
        return fail_at(error, map, "say how many '%s' there are, as in 'count: 4'", bundle->name);
    return rules_read_why(map, &bundle->why, error);
}

bool rules_read_resources(Spec *spec, const Node *map, GError **error)
{
    Rules *rules = spec->rules;
    if (!read_bundle(rules, &rules->bundles[0], map, error))
        return false;
    const Node *groups = node_get(map, "workers");
    if (groups && groups->kind != NODE_MAP)
        return fail_expected(error, groups, "a map such as {count: 4, cpus: 1}");
    for (guint i = 0; groups && i < node_count(groups); i++) {
        const Node *group = node_at(groups, i);
        if (rules->n_bundles == BUNDLES_MAX)
            return fail_at(error, group->key, "more than %d groups of workers, which is the limit",
                           BUNDLES_MAX - 1);
        if (g_str_equal(group->key->text, "main"))
            return fail_at(error, group->key, "'main' is taken; give the workers another name");
        BundleRules *bundle = &rules->bundles[rules->n_bundles++];
        bundle->name = group->key->text;
        if (!params_check_name(group->key, "workers", error) ||
            !read_bundle(rules, bundle, group, error))
            return false;
    }
    return true;
}

void rules_name_workers(Node *root)
{
    Node *workers = node_get(node_get(root, "resources"), "workers");
    bool is_one_group = false;
    for (guint i = 0; workers && workers->kind == NODE_MAP && i < node_count(workers); i++)
        is_one_group |= node_at(workers, i)->text || node_get(node_at(workers, i), "value");
    if (is_one_group)
        node_wrap(workers, "workers");
}
