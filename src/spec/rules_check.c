/* One walk over every formula, which follows names into the formulas that they stand for. */
#include "spec/rules.h"

#include "base/text.h"
#include "spec/render.h"
#include "spec/value.h"

#include <string.h>

enum { HEIGHT_MAX = 200 }; /* bounds the stack, here and in evaluation */

typedef struct {
    Spec *spec;
    bool is_stored;
    GHashTable *params; /* by rules_spelling */
    Type param_types[PARAMS_MAX];
    GPtrArray *path; /* the formulas being checked, outermost first */
    guint deepest;   /* the greatest depth reached within the innermost */
    GError **error;
} Checker;

static Formula *current(const Checker *checker)
{
    return checker->path->pdata[checker->path->len - 1];
}

#define fail_term(checker, term, ...)                                                              \
    fail_in((checker)->error, current(checker), (term)->at, __VA_ARGS__)

static bool has_text_choice(const Param *param, const char *text)
{
    for (guint i = 0; i < param->n_choices; i++)
        if (param->choices[i].type == CHOICE_TEXT && g_str_equal(param->choices[i].text, text))
            return true;
    return false;
}

static bool fail_unknown_name(const Checker *checker, const Term *name)
{
    const Space *space = &checker->spec->space;
    for (const Param *param = space->params; param < space->params + space->n_params; param++) {
        g_autofree char *spelling = rules_spelling(param->name);
        if (strlen(param->name) > strlen(name->word) && g_str_has_prefix(name->at, param->name))
            return fail_term(checker, name, "unknown name '%s'; here '%s' is written %s",
                             name->word, param->name, spelling);
        if (has_text_choice(param, name->word))
            return fail_term(checker, name, "unknown name '%s'; text goes in quotes: \"%s\"",
                             name->word, name->word);
    }
    GHashTable *tables[] = {checker->params, checker->spec->rules->lets,
                            checker->spec->rules->needs};
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_autofree void **keys = g_hash_table_get_keys_as_array(tables[i], NULL);
        for (void **key = keys; *key; key++)
            g_ptr_array_add(names, *key);
    }
    g_ptr_array_add(names, NULL);
    g_autofree char *nearest = text_did_you_mean(name->word, (const char *const *)names->pdata);
    return fail_term(checker, name, "unknown name '%.60s'%s", name->word,
                     *nearest ? nearest : "; make it a parameter, or give it a value under 'let'");
}

/* A word that names nothing may still be YAML's way to write a value. */
static bool read_as_literal(const Checker *checker, Term *name)
{
    const Formula *formula = current(checker);
    bool holds;
    bool is_whole_let = name == formula->root && !formula->rules;
    if (value_bool(&(Node){.text = name->word}, &holds, NULL))
        name->literal = (Value){TYPE_BOOL, {holds}};
    else if (g_ascii_strcasecmp(name->word, "auto") == 0 || (is_whole_let && formula->node->quoted))
        name->literal = (Value){TYPE_TEXT, .text = name->word};
    else
        return fail_unknown_name(checker, name);
    name->op = OP_LITERAL;
    name->types = name->literal.type;
    return true;
}

static bool fail_cycle(const Checker *checker, const Term *name, const Formula *again)
{
    g_autoptr(GString) cycle = g_string_new(NULL);
    for (guint i = 0; i < checker->path->len; i++) {
        const Formula *formula = checker->path->pdata[i];
        if (formula == again || cycle->len > 0)
            g_string_append_printf(cycle, "%s -> ", formula->name);
    }
    return fail_term(checker, name, "a cycle: %.300s%s; make one of them not depend on the next",
                     cycle->str, again->name);
}

static bool reach(Checker *checker, const Term *term, guint depth)
{
    checker->deepest = MAX(checker->deepest, depth);
    return depth <= HEIGHT_MAX ||
           fail_term(checker, term,
                     "more than %d operations deep, with the names that lead here, which is the "
                     "limit",
                     HEIGHT_MAX);
}

static bool check_formula(Checker *checker, Formula *formula, guint depth);

static bool depend(Checker *checker, const Term *name, Formula *formula, guint depth)
{
    if (formula->stage == FORMULA_CHECKING)
        return fail_cycle(checker, name, formula);
    if (!check_formula(checker, formula, depth))
        return false;
    current(checker)->varies |= formula->varies;
    return reach(checker, name, depth + formula->height);
}

static Formula *find_need(const Checker *checker, const char *word)
{
    GHashTable *needs = checker->spec->rules->needs;
    const char *group = current(checker)->group;
    g_autofree char *dotted = g_strconcat(group ? group : "", ".", word, NULL);
    g_autofree char *spelling = rules_spelling(dotted);
    Formula *own = g_hash_table_lookup(needs, spelling);
    return own ? own : g_hash_table_lookup(needs, word);
}

static bool check_name(Checker *checker, Term *name, guint depth)
{
    const Rules *rules = checker->spec->rules;
    const Param *param = g_hash_table_lookup(checker->params, name->word);
    name->formula = g_hash_table_lookup(rules->lets, name->word);
    if (param) {
        name->param = (int)(param - checker->spec->space.params);
        name->types = checker->param_types[name->param];
        name->formula = name->types & TYPE_NONE ? name->formula : NULL;
        current(checker)->varies |= param->kind != PARAM_CONSTANT;
        if (param->conditional && !depend(checker, name, rules->whens[name->param], depth))
            return false;
    } else if (!name->formula) {
        name->formula = find_need(checker, name->word);
    }
    if (!name->formula)
        return param || read_as_literal(checker, name);
    if (!depend(checker, name, name->formula, depth))
        return false;
    name->types |= name->formula->root->types;
    return true;
}

/* The parameter that `term` names, if the formula's writer had its values in view. Whoever
 * replaces a parameter, or pins it, may well leave out a value that a rule provides for. */
static const Param *param_in_view(const Checker *checker, const Term *term)
{
    if (checker->is_stored || term->param < 0 || term->formula)
        return NULL;
    const Node *root = checker->spec->document;
    const Node *node = node_at(node_get(root, "parameters"), term->param);
    Place rule = current(checker)->node->place;
    bool in_view = rule.source == node->place.source || rule.line == 0 ||
                   (rule.source == root->place.source && node->place.line > 0);
    const Param *param = &checker->spec->space.params[term->param];
    return in_view && param->kind != PARAM_CONSTANT ? param : NULL;
}

static bool check_can_equal(const Checker *checker, const Term *name, const Term *literal)
{
    const Param *param = param_in_view(checker, name);
    if (!param || literal->op != OP_LITERAL || literal->types == TYPE_NONE)
        return true;
    bool is_text = literal->types == TYPE_TEXT;
    if (is_text ? has_text_choice(param, literal->word) : (name->types & TYPES_NUMERIC) != 0)
        return true;
    g_autofree const char **texts = g_new0(const char *, param->n_choices + 1);
    for (guint i = 0; i < param->n_choices; i++)
        texts[i] = param->choices[i].text;
    g_autofree char *kind = render_kind(param);
    g_autofree char *nearest = is_text ? text_did_you_mean(literal->word, texts) : NULL;
    const char *advice = !is_text                     ? "; text goes in quotes"
                         : !(name->types & TYPE_TEXT) ? "; leave out the quotes"
                         : *nearest                   ? nearest
                                                      : "; use one of its values";
    return fail_term(checker, literal, "'%s' (%s) never equals this%s", param->name, kind, advice);
}

/* A guard may be there to keep out just this value, as in `x + 1 if x != "auto" else 1`. */
static bool check_type(const Checker *checker, const Term *term, Type wanted, bool is_guarded)
{
    if ((term->types & wanted) ||
        (is_guarded && term->op != OP_LITERAL && !param_in_view(checker, term)))
        return true;
    return fail_term(checker, term, "expected %s, but this is %s",
                     wanted & TYPE_NUMBER ? "a number" : "text",
                     term->types & TYPE_TEXT       ? "text"
                     : term->types & TYPES_NUMERIC ? "a number"
                                                   : "None");
}

static bool check_link(const Checker *checker, const Term *left, const Term *right, bool is_guarded)
{
    if (right->op == OP_LIST) {
        for (const Term *item = right->first; item; item = item->next)
            if (!check_can_equal(checker, left, item))
                return false;
        return true;
    }
    if (right->link == OP_EQUAL || right->link == OP_UNEQUAL)
        return check_can_equal(checker, left, right) && check_can_equal(checker, right, left);
    if (right->link == OP_IS || right->link == OP_IS_NOT)
        return (right->op == OP_LITERAL && (right->types & (TYPE_NONE | TYPE_BOOL))) ||
               fail_term(checker, right, "'is' goes with None, True or False; write == or !=");
    if (right->link == OP_IN || right->link == OP_NOT_IN)
        return (right->types & TYPE_TEXT) || is_guarded
                   ? check_type(checker, left, TYPE_TEXT, is_guarded)
                   : fail_term(checker, right, "expected a list after 'in', such as [1, 2]");
    Type both = left->types | right->types;
    bool orders_text = (left->types & right->types & TYPE_TEXT) || !(both & TYPES_NUMERIC);
    Type wanted = orders_text ? TYPE_TEXT : TYPES_NUMERIC;
    return check_type(checker, left, wanted, is_guarded) &&
           check_type(checker, right, wanted, is_guarded);
}

static bool check_term(Checker *checker, Term *term, guint depth, bool is_guarded)
{
    if (!reach(checker, term, depth))
        return false;
    if (term->op == OP_NAME)
        return check_name(checker, term, depth);
    if (term->op == OP_LIST && (term->next || (term->link != OP_IN && term->link != OP_NOT_IN)))
        return fail_term(checker, term, "a list can stand only after 'in'");
    bool branches = term->op == OP_IF || term->op == OP_OR || term->op == OP_AND;
    if (term->op != OP_LITERAL && !branches)
        term->types = term->op >= OP_ADD ? TYPE_NUMBER : TYPE_BOOL;
    for (Term *left = NULL, *operand = term->first; operand; operand = operand->next) {
        if (!check_term(checker, operand, depth + 1, is_guarded))
            return false;
        if (term->op >= OP_ADD && !check_type(checker, operand, TYPES_NUMERIC, is_guarded))
            return false;
        if (term->op == OP_CHAIN && left && !check_link(checker, left, operand, is_guarded))
            return false;
        if (term->op == OP_OR && left && left->op == OP_CHAIN && operand->op == OP_LITERAL &&
            operand->types == TYPE_TEXT)
            return fail_term(checker, operand, "this is always true; write x in [\"a\", \"b\"]");
        if (term->op >= OP_ADD)
            term->types |= operand->types & TYPE_SIZE;
        else if (branches && (left || term->op != OP_IF))
            term->types |= operand->types;
        is_guarded |= branches || (term->op == OP_CHAIN && left);
        left = operand;
    }
    return true;
}

static bool check_formula(Checker *checker, Formula *formula, guint depth)
{
    if (formula->stage == FORMULA_CHECKED)
        return true;
    guint deepest_outside = checker->deepest;
    checker->deepest = depth;
    formula->stage = FORMULA_CHECKING;
    g_ptr_array_add(checker->path, formula);
    if (!check_term(checker, formula->root, depth + 1, false))
        return false;
    g_ptr_array_remove_index(checker->path, checker->path->len - 1);
    formula->stage = FORMULA_CHECKED;
    formula->height = checker->deepest - depth;
    checker->deepest = deepest_outside;

    Rules *rules = checker->spec->rules;
    for (guint i = 0; i < checker->spec->space.n_params; i++)
        if (rules->whens[i] == formula)
            g_array_append_val(rules->settling, i);
    return true;
}

static void mark_ruling(Space *space, const Formula *formula)
{
    for (guint i = 0; i < formula->terms->len; i++) {
        const Term *term = formula->terms->pdata[i];
        if (term->param >= 0)
            space->params[term->param].ruling = true;
        if (term->formula && !term->formula->rules) {
            term->formula->rules = true;
            mark_ruling(space, term->formula);
        }
    }
}

/* A slip in a `let` that is meant to replace a used file's would leave that one in force. */
static bool check_let_counts(const Checker *checker, const Formula *let)
{
    const char *source = checker->spec->document->place.source;
    g_autofree char *spelling = rules_spelling(let->label);
    GHashTable *lets = checker->spec->rules->lets;
    if (let->rules || let->node->place.source != source ||
        g_hash_table_lookup(lets, spelling) != let ||
        g_hash_table_contains(checker->params, spelling))
        return true;
    g_autofree const char **names = g_new0(const char *, g_hash_table_size(lets) + 1);
    guint count = 0;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, lets);
    for (void *name, *value; g_hash_table_iter_next(&iter, &name, &value);) {
        const Formula *other = value;
        if (other->rules && other->node->place.source != source)
            names[count++] = name;
    }
    const char *nearest = text_nearest(spelling, names);
    return !nearest || fail_at(checker->error, let->node, "no rule names '%s'; did you mean '%s'?",
                               let->label, nearest);
}

static void add_param(Checker *checker, guint index)
{
    Param *param = &checker->spec->space.params[index];
    Type types = (param_is_range(param) ? TYPE_NUMBER : 0) | (param->conditional ? TYPE_NONE : 0);
    for (guint i = 0; i < param->n_choices; i++)
        types |= formula_choice_value(&param->choices[i]).type;
    checker->param_types[index] = types;
    g_autofree char *spelling = rules_spelling(param->name);
    if (g_str_equal(spelling, param->name) || !g_hash_table_contains(checker->params, spelling))
        g_hash_table_insert(checker->params, g_steal_pointer(&spelling), param);
}

bool rules_check(Spec *spec, bool is_stored, GError **error)
{
    g_autoptr(GHashTable) params = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    Checker checker = {spec, is_stored, params, .path = path, .error = error};
    for (guint i = 0; i < spec->space.n_params; i++)
        add_param(&checker, i);
    GPtrArray *formulas = spec->rules->formulas;
    for (guint i = 0; i < formulas->len; i++)
        if (!check_formula(&checker, formulas->pdata[i], 0))
            return false;
    for (guint i = 0; i < formulas->len; i++) {
        const Formula *formula = formulas->pdata[i];
        if (formula->rules)
            mark_ruling(&spec->space, formula);
    }
    for (guint i = 0; i < formulas->len && *spec->used; i++)
        if (!check_let_counts(&checker, formulas->pdata[i]))
            return false;
    return true;
}
