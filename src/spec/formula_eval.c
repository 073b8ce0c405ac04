/* Python's semantics on doubles. Faults and unknowns travel as values, so nothing is allocated. */
#include "spec/formula.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { ROUND_DIGITS_MAX = 30 };

static const Value none = {.type = TYPE_NONE};
static const Value unknown = {.type = TYPE_UNKNOWN};

static Value fault(const char *reason)
{
    return (Value){TYPE_FAULT, .text = reason};
}

static Value truth(bool holds)
{
    return (Value){TYPE_BOOL, {holds}};
}

static bool is_sound(Value value)
{
    return !(value.type & (TYPE_UNKNOWN | TYPE_FAULT));
}

bool formula_is_true(Value value)
{
    return value.type == TYPE_TEXT ? *value.text != '\0'
                                   : (value.type & TYPES_NUMERIC) && value.number != 0;
}

Value formula_choice_value(const Choice *choice)
{
    if (choice->type == CHOICE_TEXT)
        return (Value){TYPE_TEXT, .text = choice->text};
    if (choice->type == CHOICE_NULL)
        return none;
    return (Value){choice->type == CHOICE_BOOL ? TYPE_BOOL : TYPE_NUMBER, {choice->number}};
}

static Value evaluate(Frame *frame, const Term *term);

static Value look_up(Frame *frame, const Term *name)
{
    if (name->param < 0)
        return frame_value(frame, name->formula);
    const Param *param = &frame->space->params[name->param];
    double held = frame->point[name->param];
    Value value = isnan(held)             ? (frame->stands_in ? none : unknown)
                  : param_is_range(param) ? (Value){TYPE_NUMBER, {held}}
                                          : formula_choice_value(&param->choices[(guint)held]);
    bool is_replaced = frame->stands_in && value.type == TYPE_NONE && name->formula;
    return is_replaced ? frame_value(frame, name->formula) : value;
}

/* It takes the sign of the divisor. */
static double modulo(double a, double b)
{
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Not floor(a / b), which is one too many where the quotient rounds up, as in 1 // 0.1. */
static double floor_divide(double a, double b)
{
    double rest = fmod(a, b);
    return round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

/* Through decimal text, since scaling would turn 2.675, which is a little less, into a tie. */
static double round_to(double number, double digits)
{
    if (digits != floor(digits) || fabs(digits) > ROUND_DIGITS_MAX)
        return NAN;
    if (digits < 0)
        return number - remainder(number, pow(10, -digits));
    char format[sizeof "%.30f"], text[DBL_MAX_10_EXP + ROUND_DIGITS_MAX + sizeof "-0."];
    g_snprintf(format, sizeof format, "%%.%df", (int)digits);
    return g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, number), NULL);
}

// clang-format off
static double apply_unary(Op op, double a)
{
    switch (op) {
    case OP_NEGATE: return -a;
    case OP_ABS:    return fabs(a);
    case OP_CEIL:   return ceil(a);
    case OP_FLOOR:  return floor(a);
    case OP_ROUND:  return nearbyint(a);
    case OP_INT:    return trunc(a);
    case OP_SQRT:   return sqrt(a);
    case OP_LOG:    return log(a);
    case OP_LOG2:   return log2(a);
    default:        return a;
    }
}

static double apply_binary(Op op, double a, double b)
{
    switch (op) {
    case OP_ADD:          return a + b;
    case OP_SUBTRACT:     return a - b;
    case OP_MULTIPLY:     return a * b;
    case OP_DIVIDE:       return a / b;
    case OP_FLOOR_DIVIDE: return floor_divide(a, b);
    case OP_MODULO:       return modulo(a, b);
    case OP_POWER:        return pow(a, b);
    case OP_MIN:          return fmin(a, b);
    case OP_MAX:          return fmax(a, b);
    case OP_ROUND:        return round_to(a, b);
    case OP_LOG:          return b > 0 ? log(a) / log(b) : NAN;
    default:              g_assert_not_reached();
    }
}
// clang-format on

static Value calculate(Frame *frame, const Term *term)
{
    double result = 0;
    for (const Term *operand = term->first; operand; operand = operand->next) {
        Value value = evaluate(frame, operand);
        if (!is_sound(value))
            return value;
        if (!(value.type & TYPES_NUMERIC))
            return fault(value.type == TYPE_TEXT
                             ? "it uses text as a number"
                             : "it uses None as a number; write (NAME or 0) for a parameter that "
                               "can be inactive or null");
        if (operand != term->first)
            result = apply_binary(term->op, result, value.number);
        else
            result = operand->next ? value.number : apply_unary(term->op, value.number);
        if (!isfinite(result))
            return fault(term->op >= OP_DIVIDE && term->op <= OP_MODULO && value.number == 0
                             ? "it divides by zero"
                             : "a result is too large, or is not a real number");
    }
    return (Value){TYPE_NUMBER, {result + 0.0}};
}

static bool are_equal(Value a, Value b)
{
    if ((a.type & TYPES_NUMERIC) && (b.type & TYPES_NUMERIC))
        return a.number == b.number;
    return a.type == b.type && (a.type == TYPE_NONE || g_str_equal(a.text, b.text));
}

static Value find_in_list(Frame *frame, Value wanted, const Term *list)
{
    bool found = false;
    for (const Term *item = list->first; item; item = item->next) {
        Value value = evaluate(frame, item);
        if (!is_sound(value))
            return value;
        found |= are_equal(wanted, value);
    }
    return truth(found == (list->link == OP_IN));
}

static Value compare(Op link, Value a, Value b)
{
    if (link == OP_IS || link == OP_IS_NOT) {
        a = a.type == TYPE_UNKNOWN && b.type == TYPE_NONE ? none : a;
        return is_sound(a) ? truth((a.type == b.type && are_equal(a, b)) == (link == OP_IS)) : a;
    }
    if (!is_sound(a) || !is_sound(b))
        return is_sound(a) ? b : a;
    if (link == OP_EQUAL || link == OP_UNEQUAL)
        return truth(are_equal(a, b) == (link == OP_EQUAL));
    bool are_text = a.type == TYPE_TEXT && b.type == TYPE_TEXT;
    if (link == OP_IN || link == OP_NOT_IN)
        return are_text ? truth((strstr(b.text, a.text) != NULL) == (link == OP_IN))
                        : fault("'in' needs a list, or text on both sides");
    if (!are_text && !((a.type & TYPES_NUMERIC) && (b.type & TYPES_NUMERIC)))
        return fault("it orders values that are not both numbers or both text");
    int order = are_text ? strcmp(a.text, b.text) : (a.number > b.number) - (a.number < b.number);
    return truth(order < 0   ? link == OP_LESS || link == OP_AT_MOST
                 : order > 0 ? link == OP_MORE || link == OP_AT_LEAST
                             : link == OP_AT_MOST || link == OP_AT_LEAST);
}

static Value follow_chain(Frame *frame, const Term *chain)
{
    Value left = evaluate(frame, chain->first), result = truth(true);
    for (const Term *term = chain->first->next; term && formula_is_true(result);
         term = term->next) {
        if (term->op == OP_LIST)
            return is_sound(left) ? find_in_list(frame, left, term) : left;
        Value right = evaluate(frame, term);
        result = compare(term->link, left, right);
        left = right;
    }
    return result;
}

/* An unknown on the left does not matter where the right decides alone. */
static Value connect(Frame *frame, const Term *term)
{
    bool decider = term->op == OP_OR;
    Value left = evaluate(frame, term->first);
    if (left.type == TYPE_FAULT || (is_sound(left) && formula_is_true(left) == decider))
        return left;
    Value right = evaluate(frame, term->first->next);
    return is_sound(left) || (is_sound(right) && formula_is_true(right) == decider) ? right : left;
}

static Value evaluate(Frame *frame, const Term *term)
{
    if (term->op == OP_LITERAL)
        return term->literal;
    if (term->op == OP_NAME)
        return look_up(frame, term);
    if (term->op == OP_CHAIN)
        return follow_chain(frame, term);
    if (term->op == OP_OR || term->op == OP_AND)
        return connect(frame, term);
    if (term->op >= OP_ADD)
        return calculate(frame, term);
    Value condition = evaluate(frame, term->first);
    if (!is_sound(condition))
        return condition;
    if (term->op == OP_NOT)
        return truth(!formula_is_true(condition));
    const Term *if_true = term->first->next;
    return evaluate(frame, formula_is_true(condition) ? if_true : if_true->next);
}

void frame_init(Frame *frame, const Space *space, const double *point, bool stands_in)
{
    frame->space = space;
    frame->point = point;
    frame->stands_in = stands_in;
    memset(frame->known, 0, sizeof frame->known);
}

Value frame_value(Frame *frame, const Formula *formula)
{
    if (!frame->known[formula->index]) {
        frame->values[formula->index] = evaluate(frame, formula->root);
        frame->known[formula->index] = true;
    }
    return frame->values[formula->index];
}
