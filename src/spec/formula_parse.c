/* Python's expression grammar, by precedence climbing. */
#include "spec/formula.h"

#include "base/text.h"
#include "spec/value.h"

#include <math.h>
#include <string.h>

enum { FORMULA_BYTES_MAX = 2000, NESTING_MAX = 50 };

typedef enum {
    LEVEL_IF,
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_CHAIN,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_SIGN,
    LEVEL_POWER,
} Level;

typedef struct {
    const char *spelling;
    Op op;
    Level level;
} Infix;

typedef struct {
    const char *name;
    Op op;
    guint least, most;
} Function;

// clang-format off
/* A spelling comes before those that it starts with. */
static const Infix infixes[] = {
    {"if", OP_IF, LEVEL_IF},              {"or", OP_OR, LEVEL_OR},
    {"and", OP_AND, LEVEL_AND},           {"==", OP_EQUAL, LEVEL_CHAIN},
    {"!=", OP_UNEQUAL, LEVEL_CHAIN},      {"is not", OP_IS_NOT, LEVEL_CHAIN},
    {"is", OP_IS, LEVEL_CHAIN},           {"not in", OP_NOT_IN, LEVEL_CHAIN},
    {"in", OP_IN, LEVEL_CHAIN},           {"<=", OP_AT_MOST, LEVEL_CHAIN},
    {"<", OP_LESS, LEVEL_CHAIN},          {">=", OP_AT_LEAST, LEVEL_CHAIN},
    {">", OP_MORE, LEVEL_CHAIN},          {"+", OP_ADD, LEVEL_SUM},
    {"-", OP_SUBTRACT, LEVEL_SUM},        {"**", OP_POWER, LEVEL_POWER},
    {"*", OP_MULTIPLY, LEVEL_PRODUCT},    {"//", OP_FLOOR_DIVIDE, LEVEL_PRODUCT},
    {"/", OP_DIVIDE, LEVEL_PRODUCT},      {"%", OP_MODULO, LEVEL_PRODUCT},
};

static const Function functions[] = {
    {"min", OP_MIN, 2, G_MAXUINT}, {"max", OP_MAX, 2, G_MAXUINT}, {"abs", OP_ABS, 1, 1},
    {"ceil", OP_CEIL, 1, 1},       {"floor", OP_FLOOR, 1, 1},     {"round", OP_ROUND, 1, 2},
    {"int", OP_INT, 1, 1},         {"float", OP_FLOAT, 1, 1},     {"sqrt", OP_SQRT, 1, 1},
    {"log", OP_LOG, 1, 2},         {"log2", OP_LOG2, 1, 1},
};
// clang-format on

typedef struct {
    Formula *formula;
    const char *at; /* never on a space */
    guint nesting;
    GError **error;
} Parser;

/* Every parse_ function returns NULL once it has set the error. */
#define refuse(parser, at, ...)                                                                    \
    (formula_error((parser)->error, (parser)->formula, at, __VA_ARGS__), (Term *)NULL)

void formula_error(GError **error, const Formula *formula, const char *at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *problem = g_strdup_vprintf(format, args);
    va_end(args);
    const char *text = formula->node->text;
    g_autofree char *where =
        at && at > text ? g_strdup_printf(", at character %ld", g_utf8_strlen(text, at - text) + 1)
                        : g_strdup("");
    place_error(error, formula->node->place, "in '%s: %.120s'%s: %s", formula->label, text, where,
                problem);
}

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

static bool is_letter(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || (guchar)byte >= 0x80;
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (is_letter(at[length]) || (length > 0 && at[length] == '.' && is_letter(at[length + 1])))
        length++;
    return length;
}

/* What follows `spelling`, if that stands at `at`; else NULL. */
static const char *past(const char *at, const char *spelling)
{
    size_t length = strcspn(spelling, " ");
    if (strncmp(at, spelling, length) != 0 || (is_letter(*at) && word_length(at) != length))
        return NULL;
    at = skip_spaces(at + length);
    return spelling[length] ? past(at, spelling + length + 1) : at;
}

static bool take(Parser *parser, const char *spelling)
{
    const char *rest = past(parser->at, spelling);
    parser->at = rest ? rest : parser->at;
    return rest != NULL;
}

static const Infix *infix_at(const char *at)
{
    for (size_t i = 0; i < G_N_ELEMENTS(infixes); i++)
        if (past(at, infixes[i].spelling))
            return &infixes[i];
    return NULL;
}

static Term *refuse_unexpected(Parser *parser, const char *expected)
{
    static const char *const habits[][2] = {
        {"&", "and"},
        {"|", "or"},
        {"!", "not"},
        {"=", "=="},
        {"^", "**"},
        {"?", "a if c else b"},
        {"{", "names without braces, and lists in [ ]"},
    };
    const char *at = parser->at;
    for (size_t i = 0; i < G_N_ELEMENTS(habits); i++)
        if (*at == *habits[i][0])
            return refuse(parser, at, "unexpected '%c'; as in Python, write %s", *at, habits[i][1]);
    if (*at)
        return refuse(parser, at, "expected %s, but got '%.20s'", expected, at);
    bool may_be_cut = !parser->formula->node->quoted && parser->formula->node->place.line &&
                      strpbrk(expected, ")]");
    return refuse(parser, at, "expected %s, but it ends there%s", expected,
                  may_be_cut ? "; inside [ ] or { } YAML ends a value at a comma, so put the "
                               "whole expression in quotes"
                             : "");
}

static void free_term_cb(void *data)
{
    Term *term = data;
    g_free(term->word);
    g_free(term);
}

static Term *new_term(Parser *parser, Op op, const char *at, Term *first)
{
    Term *term = g_new(Term, 1);
    *term = (Term){.op = op, .at = at, .first = first, .param = -1};
    g_ptr_array_add(parser->formula->terms, term);
    return term;
}

static Term *new_literal(Parser *parser, const char *at, Value value)
{
    Term *term = new_term(parser, OP_LITERAL, at, NULL);
    term->literal = value;
    term->types = value.type;
    return term;
}

static Term *parse_level(Parser *parser, Level level);

/* The bytes in a unit such as G, GB, Gi or GiB; 0 if the word is none. */
static double unit_bytes(const char *word, size_t length)
{
    static const char prefixes[] = "bkmgt";
    g_autofree char *unit = g_ascii_strdown(word, (gssize)length);
    if (!g_regex_match_simple("^(?:b|[kmgt]i?b?)$", unit, 0, 0))
        return 0;
    return pow(1024, (double)(strchr(prefixes, *unit) - prefixes));
}

static Term *parse_number(Parser *parser)
{
    const char *start = parser->at, *end = start + strspn(start, G_CSET_DIGITS "_.");
    if (g_ascii_tolower(*end) == 'e') {
        const char *exponent = end + 1 + (end[1] == '-' || end[1] == '+');
        end = g_ascii_isdigit(*exponent) ? exponent + strspn(exponent, G_CSET_DIGITS) : end;
    }
    g_autoptr(GString) digits = g_string_new_len(start, end - start);
    g_string_replace(digits, "_", "", 0);
    const char *unit = skip_spaces(end);
    double number, bytes = unit_bytes(unit, word_length(unit));
    if (bytes == 0 && is_letter(*end))
        return refuse(parser, end, "'%.*s' is not a unit; write a size like 512M or 1.5G",
                      (int)word_length(end), end);
    if (!value_parse_number(digits->str, &number) || !isfinite(number * bytes))
        return refuse(parser, start, "'%.30s' is not a number", digits->str);
    parser->at = bytes > 0 ? skip_spaces(unit + word_length(unit)) : unit;
    Term *term = new_literal(parser, start, (Value){TYPE_NUMBER, {number * fmax(bytes, 1)}});
    term->types |= bytes > 0 ? TYPE_SIZE : 0;
    return term;
}

static Term *parse_text(Parser *parser)
{
    const char *start = parser->at, *end = start + 1;
    while (*end && *end != *start && *end != '\\')
        end++;
    if (*end != *start)
        return *end ? refuse(parser, end, "text cannot hold a backslash")
                    : refuse(parser, start, "this quote is never closed");
    parser->at = skip_spaces(end + 1);
    char *text = g_strndup(start + 1, end - start - 1);
    Term *term = new_literal(parser, start, (Value){TYPE_TEXT, .text = text});
    term->word = text;
    return term;
}

/* From just inside a bracket to just past it. `(x)` is x itself where `may_group`. */
static Term *parse_list(Parser *parser, const char *closer, bool may_group)
{
    Term *list = new_term(parser, OP_LIST, parser->at, NULL);
    for (Term **slot = &list->first; !take(parser, closer); slot = &(*slot)->next) {
        *slot = parse_level(parser, LEVEL_IF);
        if (!*slot)
            return NULL;
        if (take(parser, closer))
            return may_group && *slot == list->first ? list->first : list;
        if (!take(parser, ","))
            return refuse_unexpected(parser, *closer == ')' ? "')'" : "']'");
    }
    return list;
}

static Term *parse_call(Parser *parser, const char *name, const char *at)
{
    const char *names[G_N_ELEMENTS(functions) + 1] = {0};
    const Function *function = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        names[i] = functions[i].name;
        if (g_str_equal(names[i], name + (g_str_has_prefix(name, "math.") ? strlen("math.") : 0)))
            function = &functions[i];
    }
    if (!function) {
        g_autofree char *advice = text_advice(name, names);
        return refuse(parser, at, "unknown function '%.60s'%s", name, advice);
    }
    const Term *list = parse_list(parser, ")", false);
    if (!list)
        return NULL;
    Term *first = list->first;
    if (function->least == 2 && first && first->op == OP_LIST && !first->next)
        first = first->first; /* max([a, b]) */
    guint count = 0;
    for (const Term *argument = first; argument; argument = argument->next)
        count++;
    if (count < function->least || count > function->most)
        return refuse(parser, at, "%s takes %s, but has %u", name,
                      function->most == 1   ? "one number"
                      : function->most == 2 ? "one or two numbers"
                                            : "two numbers or more",
                      count);
    return new_term(parser, function->op, at, first);
}

static Term *parse_word(Parser *parser)
{
    const char *at = parser->at;
    g_autofree char *word = g_strndup(at, word_length(at));
    if (!*word || infix_at(at) || past(at, "else") || past(at, "not"))
        return refuse_unexpected(parser, "a value");
    parser->at = skip_spaces(at + strlen(word));
    if (take(parser, "("))
        return parse_call(parser, word, at);
    bool is_true = g_ascii_strcasecmp(word, "true") == 0;
    if (is_true || g_ascii_strcasecmp(word, "false") == 0)
        return new_literal(parser, at, (Value){TYPE_BOOL, {is_true}});
    if (g_str_equal(word, "None") || g_ascii_strcasecmp(word, "null") == 0)
        return new_literal(parser, at, (Value){.type = TYPE_NONE});
    Term *term = new_term(parser, OP_NAME, at, NULL);
    term->word = g_steal_pointer(&word);
    return term;
}

static Term *parse_prefixed(Parser *parser, Op op, const char *at, Level level)
{
    Term *operand = parse_level(parser, level);
    return operand ? new_term(parser, op, at, operand) : NULL;
}

static Term *parse_operand(Parser *parser, Level level)
{
    const char *at = parser->at;
    if (level <= LEVEL_NOT && take(parser, "not"))
        return parse_prefixed(parser, OP_NOT, at, LEVEL_NOT);
    if (take(parser, "-") || take(parser, "+"))
        return parse_prefixed(parser, *at == '-' ? OP_NEGATE : OP_FLOAT, at, LEVEL_SIGN);
    if (take(parser, "(") || take(parser, "["))
        return parse_list(parser, *at == '(' ? ")" : "]", *at == '(');
    if (take(parser, "~"))
        return new_literal(parser, at, (Value){.type = TYPE_NONE});
    if (*at == '"' || *at == '\'')
        return parse_text(parser);
    return g_ascii_isdigit(at[*at == '.']) ? parse_number(parser) : parse_word(parser);
}

/* From just past the `if`. */
static Term *parse_if(Parser *parser, Term *result)
{
    Term *condition = parse_level(parser, LEVEL_OR);
    if (!condition)
        return NULL;
    if (!take(parser, "else"))
        return refuse_unexpected(parser, "'else'");
    condition->next = result;
    result->next = parse_level(parser, LEVEL_IF);
    return result->next ? new_term(parser, OP_IF, result->at, condition) : NULL;
}

/* From just past the first comparison's operator. */
static Term *parse_chain(Parser *parser, Term *first, const Infix *infix)
{
    Term *last = first;
    do {
        last = last->next = parse_level(parser, LEVEL_SUM);
        if (!last)
            return NULL;
        last->link = infix->op;
        infix = infix_at(parser->at);
    } while (infix && infix->level == LEVEL_CHAIN && take(parser, infix->spelling));
    return new_term(parser, OP_CHAIN, first->at, first);
}

static Term *parse_infix(Parser *parser, Term *left, const Infix *infix)
{
    if (infix->level == LEVEL_IF)
        return parse_if(parser, left);
    if (infix->level == LEVEL_CHAIN)
        return parse_chain(parser, left, infix);
    left->next = parse_level(parser, infix->op == OP_POWER ? LEVEL_SIGN : infix->level + 1);
    return left->next ? new_term(parser, infix->op, left->at, left) : NULL;
}

/* The longest expression whose operators bind at least as tightly as `level`. */
static Term *parse_level(Parser *parser, Level level)
{
    if (++parser->nesting > NESTING_MAX)
        return refuse(parser, parser->at, "nested more than %d deep, which is the limit",
                      NESTING_MAX);
    Term *term = parse_operand(parser, level);
    for (const Infix *infix; term && (infix = infix_at(parser->at)) && infix->level >= level;) {
        take(parser, infix->spelling);
        term = parse_infix(parser, term, infix);
    }
    parser->nesting--;
    return term;
}

bool formula_parse(Formula *formula, GError **error)
{
    const char *text = formula->node->text;
    formula->terms = g_ptr_array_new_with_free_func(free_term_cb);
    if (strlen(text) > FORMULA_BYTES_MAX)
        return fail_in(error, formula, NULL,
                       "longer than %d bytes, which is the limit; name its parts under 'let'",
                       FORMULA_BYTES_MAX);
    Parser parser = {formula, skip_spaces(text), 0, error};
    formula->root = parse_level(&parser, LEVEL_IF);
    if (formula->root && *parser.at)
        formula->root = refuse_unexpected(&parser, "an operator");
    return formula->root != NULL;
}
