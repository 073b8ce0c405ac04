/* An expression of the rule language, in its three stages: parsed, checked against the names of an
 * experiment, and evaluated. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/space.h"

enum { FORMULAS_MAX = 768 };

/* Bits, so that a set of them says what a term may come to. */
typedef enum {
    TYPE_NONE = 1 << 0,
    TYPE_BOOL = 1 << 1,
    TYPE_NUMBER = 1 << 2,
    TYPE_TEXT = 1 << 3,
    TYPE_SIZE = 1 << 4,    /* only in sets: a number that was made from one with a unit */
    TYPE_UNKNOWN = 1 << 5, /* only in values: it takes an inactive parameter to tell */
    TYPE_FAULT = 1 << 6,   /* only in values: Python would raise, for the reason in `text` */
    TYPES_NUMERIC = TYPE_BOOL | TYPE_NUMBER,
} Type;

typedef struct {
    Type type;
    union {
        double number; /* finite */
        const char *text;
    };
} Value;

// clang-format off
typedef enum {
    OP_LITERAL, OP_NAME, OP_LIST, OP_IF, OP_OR, OP_AND, OP_NOT, OP_CHAIN,
    /* The links of a chain of comparisons. */
    OP_EQUAL, OP_UNEQUAL, OP_IS, OP_IS_NOT, OP_IN, OP_NOT_IN,
    OP_LESS, OP_AT_MOST, OP_MORE, OP_AT_LEAST,
    /* From here on, numbers in and a number out. */
    OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE, OP_FLOOR_DIVIDE, OP_MODULO, OP_POWER, OP_NEGATE,
    OP_MIN, OP_MAX, OP_ABS, OP_CEIL, OP_FLOOR, OP_ROUND, OP_INT, OP_FLOAT, OP_SQRT, OP_LOG, OP_LOG2,
} Op;
// clang-format on

typedef struct Formula Formula;
typedef struct Term Term;
struct Term {
    Op op;
    Op link;        /* in a chain, how it is compared with the term before it */
    Term *first;    /* its operands; for OP_IF, the condition and then the two results */
    Term *next;     /* the operand after this one */
    const char *at; /* where it starts in the formula's text */
    char *word;     /* a name, or a literal's text */
    Value literal;
    Type types;       /* of a literal from the start; of the others once checked */
    int param;        /* a name's parameter, or -1 */
    Formula *formula; /* a name's `let` or need; beside a parameter, what stands in for it */
};

struct Formula {
    const Node *node;  /* borrowed, as the next four are */
    const char *why;   /* or NULL */
    const char *label; /* "cpus", "when" */
    const char *name;  /* in a cycle: the label, or the parameter of a `when` */
    const char *group; /* the workers whose needs its names mean first; or NULL */
    GPtrArray *terms;
    Term *root;
    guint index; /* among the experiment's formulas */

    enum { FORMULA_PARSED, FORMULA_CHECKING, FORMULA_CHECKED } stage;
    guint height; /* of its terms, those of the formulas that it names included */
    bool varies;  /* from point to point */
    bool rules;   /* it is a `when`, a constraint or a need, or one of those depends on it */
};

/* Fills `terms` and `root` from the node's text. The caller frees `terms` even when it fails. */
bool formula_parse(Formula *formula, GError **error);

/* A mistake that names the file, the line and `at`, a place in the formula's text or NULL. */
void formula_error(GError **error, const Formula *formula, const char *at, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
#define fail_in(...) (formula_error(__VA_ARGS__), false)

/* One evaluation at one point. Each formula is worked out once, however often it is named. */
typedef struct {
    const Space *space;
    const double *point;
    /* For resource rules: a parameter that is not passed is the `let` of its name, or else None.
     * Otherwise an inactive one is TYPE_UNKNOWN. */
    bool stands_in;
    bool known[FORMULAS_MAX];
    Value values[FORMULAS_MAX];
} Frame;

void frame_init(Frame *frame, const Space *space, const double *point, bool stands_in);
Value frame_value(Frame *frame, const Formula *formula);

Value formula_choice_value(const Choice *choice);
/* Python's truth. What is unknown or a fault is not true. */
bool formula_is_true(Value value);
