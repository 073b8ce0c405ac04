#include "spec/rules.h"

#include "spec/value.h"

#include <string.h>

static void free_formula_cb(void *data)
{
    Formula *formula = data;
    g_ptr_array_unref(formula->terms);
    g_free(formula);
}

Rules *rules_new(void)
{
    Rules *rules = g_new0(Rules, 1);
    rules->formulas = g_ptr_array_new_with_free_func(free_formula_cb);
    rules->lets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    rules->needs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    rules->settling = g_array_new(FALSE, FALSE, sizeof(guint));
    rules->constraints = g_ptr_array_new();
    rules->resources = (Resources){
        .n_pools = POOL_FIRST_CUSTOM, .pool_names = {"cpus", "memory"}, .capacity_gpus = -1};
    for (guint i = 0; i < POOLS_MAX; i++)
        rules->resources.capacity[i] = -1;
    rules->n_bundles = 1;
    return rules;
}

void rules_free(Rules *rules)
{
    g_ptr_array_unref(rules->formulas);
    g_hash_table_unref(rules->lets);
    g_hash_table_unref(rules->needs);
    g_array_unref(rules->settling);
    g_ptr_array_unref(rules->constraints);
    g_free(rules);
}

bool rules_read_why(const Node *map, const char **why, GError **error)
{
    const Node *node = node_get(map, "why");
    *why = node && !node_is_blank(node) ? node->text : NULL;
    return !node || node->text || fail_expected(error, node, "a sentence");
}

static bool read_formula(Formula *formula, const Node *node, GError **error)
{
    static const char *const keys[] = {"value", "why", NULL};
    if (node->kind == NODE_MAP) {
        for (guint i = 0; i < node_count(node); i++)
            if (!g_strv_contains(keys, node_at(node, i)->key->text))
                return fail_unknown_key(error, node_at(node, i)->key, keys);
        if (!rules_read_why(node, &formula->why, error))
            return false;
        if (!node_get(node, "value"))
            return fail_at(error, node, "'%.60s' has no value; write {value: ..., why: ...}",
                           formula->label);
        node = node_get(node, "value");
    }
    formula->node = node;
    return (node->text && *node->text) || fail_expected(error, node, "a value or an expression");
}

Formula *rules_add(Rules *rules, const Node *node, const char *label, GError **error)
{
    Formula read = {.label = label, .name = label, .index = rules->formulas->len};
    if (read.index == FORMULAS_MAX) {
        place_error(error, node->place, "more than %d expressions, which is the limit",
                    FORMULAS_MAX);
        return NULL;
    }
    if (!read_formula(&read, node, error))
        return NULL;
    Formula *formula = g_memdup2(&read, sizeof read);
    g_ptr_array_add(rules->formulas, formula);
    return formula_parse(formula, error) ? formula : NULL;
}

char *rules_spelling(const char *name)
{
    return g_strdelimit(g_strdup(name + strspn(name, "+")), "-/@+", '_');
}

bool rules_read_let(Spec *spec, const Node *map, GError **error)
{
    if (map->kind != NODE_MAP)
        return fail_expected(error, map, "lines such as 'loaders: 4'");
    for (guint i = 0; i < node_count(map); i++) {
        const Node *node = node_at(map, i);
        if (!params_check_name(node->key, "a value", error))
            return false;
        Formula *formula = rules_add(spec->rules, node, node->key->text, error);
        if (!formula)
            return false;
        if (!g_hash_table_insert(spec->rules->lets, rules_spelling(node->key->text), formula))
            return fail_at(error, node->key,
                           "'%s' is an earlier name spelt another way; keep one of them",
                           node->key->text);
    }
    return true;
}
