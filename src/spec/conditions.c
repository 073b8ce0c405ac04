#include "spec/conditions.h"

#include "spec/rules.h"

#include <math.h>

bool rules_read_whens(Spec *spec, const Node *params, GError **error)
{
    for (guint i = 0; i < spec->space.n_params; i++) {
        const Node *node = node_get(node_at(params, i), "when");
        if (!node)
            continue;
        Param *param = &spec->space.params[i];
        Formula *when = rules_add(spec->rules, node, "when", error);
        if (!when)
            return false;
        when->name = param->name;
        when->rules = param->conditional = true;
        spec->rules->whens[i] = when;
    }
    return true;
}

bool rules_read_constraints(Spec *spec, const Node *node, GError **error)
{
    bool is_list = node->kind == NODE_LIST;
    for (guint i = 0; i < (is_list ? node_count(node) : 1); i++) {
        Formula *constraint =
            rules_add(spec->rules, is_list ? node_at(node, i) : node, "constraints", error);
        if (!constraint)
            return false;
        constraint->rules = true;
        g_ptr_array_add(spec->rules->constraints, constraint);
    }
    return true;
}

static bool is_met(Value constraint)
{
    return constraint.type == TYPE_UNKNOWN || formula_is_true(constraint);
}

static bool check_condition(Frame *frame, const Formula *formula, GError **error)
{
    if (formula->root->op == OP_LITERAL && formula->root->types == TYPE_TEXT)
        return fail_in(error, formula, NULL, "this is only text; compare a parameter with it");
    if (formula->varies)
        return true;
    Value value = frame_value(frame, formula);
    return value.type != TYPE_FAULT || fail_in(error, formula, NULL, "%s", value.text);
}

bool rules_check_conditions(const Spec *spec, const double *point, GError **error)
{
    const Rules *rules = spec->rules;
    Frame frame;
    frame_init(&frame, &spec->space, point, false);
    for (guint i = 0; i < spec->space.n_params; i++)
        if (rules->whens[i] && !check_condition(&frame, rules->whens[i], error))
            return false;
    for (guint i = 0; i < rules->constraints->len; i++) {
        const Formula *constraint = rules->constraints->pdata[i];
        if (!check_condition(&frame, constraint, error))
            return false;
        if (!constraint->varies && !is_met(frame_value(&frame, constraint)))
            return fail_in(error, constraint, NULL, "this never holds, so no trial could run; %s",
                           constraint->why ? constraint->why : "change it, or the values it names");
    }
    return true;
}

bool conditions_exist(const Spec *spec)
{
    return spec->rules->settling->len > 0 || spec->rules->constraints->len > 0;
}

void conditions_settle(const Spec *spec, double *point)
{
    const Rules *rules = spec->rules;
    Frame frame;
    frame_init(&frame, &spec->space, point, false);
    for (guint i = 0; i < rules->settling->len; i++) {
        guint param = g_array_index(rules->settling, guint, i);
        if (!formula_is_true(frame_value(&frame, rules->whens[param])))
            point[param] = NAN;
    }
}

bool conditions_allow(const Spec *spec, const double *point)
{
    const GPtrArray *constraints = spec->rules->constraints;
    Frame frame;
    frame_init(&frame, &spec->space, point, false);
    for (guint i = 0; i < constraints->len; i++)
        if (!is_met(frame_value(&frame, constraints->pdata[i])))
            return false;
    return true;
}
