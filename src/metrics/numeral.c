#include "metrics/numeral.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    NUMERAL_BYTES_MAX = 400, /* DBL_MAX under %f fits */
    EXACT_DIGITS_MAX = 19,   /* of a 64-bit integer */
    EXACT_POWER_MAX = 22,    /* of ten, in a double */
    EXPONENT_MAX = 100000,
    PADDING_BYTES_MAX = 64,
    WRAPPER_BYTES_MAX = 128,
};

#define MINUS_SIGN "\u2212"

/* mantissa * 10^exponent; the mantissa has overflowed past EXACT_DIGITS_MAX digits. */
typedef struct {
    guint64 mantissa;
    int digits, exponent;
    bool whole; /* written with neither a point nor an exponent */
} Decimal;

static bool starts_with(const char *text, const char *prefix)
{
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *read_sign(const char *at, bool *negative)
{
    bool typeset = starts_with(at, MINUS_SIGN);
    *negative = typeset || *at == '-';
    return at + (typeset ? strlen(MINUS_SIGN) : *at == '-' || *at == '+');
}

static const char *read_digits(const char *at, Decimal *decimal)
{
    const char *start = at;
    guint64 mantissa = decimal->mantissa;
    for (; mantissa == 0 && *at == '0'; at++)
        start++;
    for (; is_digit(*at); at++)
        mantissa = mantissa * 10 + (*at - '0');
    decimal->mantissa = mantissa;
    decimal->digits += (int)(at - start);
    return at;
}

static bool is_group(const char *at)
{
    return (*at == ',' || *at == '_') && is_digit(at[1]) && is_digit(at[2]) && is_digit(at[3]) &&
           !is_digit(at[4]);
}

static const char *read_exponent(const char *at, Decimal *decimal)
{
    /* Fortran's D needs its sign or a point, or `12d4` would be a number. */
    bool fortran = (*at | 0x20) == 'd' && !(decimal->whole && is_digit(at[1]));
    if ((*at | 0x20) != 'e' && !fortran)
        return at;
    bool negative;
    const char *digit = read_sign(at + 1, &negative);
    if (!is_digit(*digit))
        return at;
    int power = 0;
    for (; is_digit(*digit); digit++)
        power = MIN(power * 10 + (*digit - '0'), EXPONENT_MAX);
    decimal->exponent += negative ? -power : power;
    decimal->whole = false;
    return digit;
}

static const char *read_decimal(const char *start, Decimal *decimal)
{
    const char *at = read_digits(start, decimal);
    if (at - start <= 3 && *start != '0')
        while (is_group(at))
            at = read_digits(at + 1, decimal);
    decimal->whole = *at != '.' || at[1] == '.';
    if (!decimal->whole) {
        const char *fraction = at + 1;
        at = read_digits(fraction, decimal);
        decimal->exponent = (int)(fraction - at);
    }
    return read_exponent(at, decimal);
}

static double convert_text(const char *at, const char *end)
{
    char plain[NUMERAL_BYTES_MAX + 1], *out = plain;
    for (; at < end; at++) {
        if (is_letter(*at))
            *out++ = 'e';
        else if (*at == MINUS_SIGN[0])
            *out++ = '-';
        else if (strchr("0123456789.-", *at))
            *out++ = *at;
    }
    *out = '\0';
    return g_ascii_strtod(plain, NULL);
}

/* One operation on exact operands is rounded correctly (Clinger 1990). Python's 17 digits need a
 * long double, and rounding that again is right unless it lies midway between two doubles. */
static double convert(const Decimal *decimal, const char *start, const char *end)
{
    static const double powers[EXACT_POWER_MAX + 1] = {
        1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
        1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (decimal->digits > EXACT_DIGITS_MAX || ABS(decimal->exponent) > EXACT_POWER_MAX)
        return convert_text(start, end);
    double power = powers[ABS(decimal->exponent)];
    if (decimal->mantissa >> DBL_MANT_DIG == 0) {
        double mantissa = (double)decimal->mantissa;
        return decimal->exponent < 0 ? mantissa / power : mantissa * power;
    }
    long double mantissa = decimal->mantissa;
    long double wide = decimal->exponent < 0 ? mantissa / power : mantissa * power;
    double rounded = (double)wide;
    long double opposite = wide + (wide - rounded);
    bool midway = wide != rounded && opposite == (double)opposite;
    return midway || LDBL_MANT_DIG < 64 ? convert_text(start, end) : rounded;
}

static size_t count_letters(const char *text)
{
    size_t count = 0;
    while (is_letter(text[count]))
        count++;
    return count;
}

static bool is_one_of(const char *word, size_t size, const char *const *words)
{
    for (; *words; words++)
        if ((*word | 0x20) == **words && strlen(*words) == size &&
            g_ascii_strncasecmp(word, *words, size) == 0)
            return true;
    return false;
}

/* Multipliers (`1.2k`, `3M`) are left out: dropping one would change the value. */
static const char *skip_unit(const char *at, bool whole)
{
    static const char *const units[] = {"s",   "ms", "us", "ns", "sec", "secs", "seconds", "min",
                                        "h",   "kb", "mb", "gb", "tb",  "kib",  "mib",     "gib",
                                        "fps", "hz", "db", "px", "x",   NULL};
    size_t size = count_letters(at);
    if (is_digit(at[size]))
        return NULL;
    if (!is_one_of(at, size, units)) {
        /* The next print may follow with no newline: `0.5Epoch 2`, `0.5loss=0.4`. */
        bool next_print = size >= 3 && (g_ascii_isupper(*at) || at[size] == '=');
        return next_print && !whole ? at : NULL;
    }
    at += size;
    return *at == '/' && is_letter(at[1]) ? at + 1 + count_letters(at + 1) : at;
}

static const char *read_total(const char *at, Numeral *numeral)
{
    Decimal total = {0};
    const char *end = read_decimal(at, &total);
    numeral->total = (double)total.mantissa;
    bool fits = total.whole && total.digits <= EXACT_DIGITS_MAX && numeral->value >= 0 &&
                numeral->total >= MAX(numeral->value, 1);
    return fits && *end != '/' && !is_letter(*end) ? end : NULL;
}

/* Where the numeral ends, given that its digits end at `at`; NULL if they belong to more. */
static const char *read_ending(const char *at, bool whole, Numeral *numeral)
{
    switch (*at) {
    case '\0':
        return at;
    case ' ':
        if (whole && at[1] == '/' && at[2] == ' ' && is_digit(at[3]))
            return read_total(at + 3, numeral);
        return at;
    case '%':
        return at[1] == '|' ? NULL : at + 1; /* a bar's progress */
    case '/':
        return !is_digit(at[1]) ? at : whole ? read_total(at + 1, numeral) : NULL;
    case '.':
        return is_digit(at[1 + (at[1] == '.')]) || is_letter(at[1]) ? NULL : at;
    case ',':
    case ':':
    case '\'':
        return is_digit(at[1]) ? NULL : at;
    case '-':
        return is_digit(at[1]) || (whole && is_letter(at[1])) ? NULL : at;
    case '+':
        return is_letter(at[1]) ? NULL : at;
    case '_':
    case '^':
    case '*':
        return NULL;
    default:
        return is_letter(*at) ? skip_unit(at, whole) : starts_with(at, "\u00d7") ? NULL : at;
    }
}

static bool read_not_finite(const char *at, bool negative, Numeral *numeral)
{
    static const char *const words[] = {"nan", "inf", "infinity", NULL};
    if ((*at | 0x20) != 'n' && (*at | 0x20) != 'i')
        return false;
    const char *end = at + count_letters(at);
    if (!is_one_of(at, end - at, words) || is_digit(*end) || *end == '_' || *end == '-')
        return false;
    *numeral = (Numeral){(*at | 0x20) == 'n' ? NAN : negative ? -INFINITY : INFINITY, 0, end};
    return true;
}

bool numeral_read(const char *text, Numeral *numeral)
{
    bool negative;
    const char *start = read_sign(text, &negative);
    if (!is_digit(start[*start == '.']))
        return read_not_finite(start, negative, numeral);
    Decimal decimal = {0};
    const char *end = read_decimal(start, &decimal);
    if (end - start > NUMERAL_BYTES_MAX)
        return false;
    double size = convert(&decimal, start, end);
    numeral->value = negative ? -size : size;
    numeral->total = 0;
    numeral->end = read_ending(end, decimal.whole, numeral);
    return numeral->end != NULL;
}

/* A number alone between quotes or brackets. */
static bool read_enclosed(const char *at, Numeral *numeral)
{
    int depth = 0;
    while (depth < PADDING_BYTES_MAX && (at[depth] == '[' || at[depth] == '"' || at[depth] == '\''))
        depth++;
    if (!numeral_read(at + depth, numeral))
        return false;
    while (depth-- > 0)
        if (*numeral->end++ != (at[depth] == '[' ? ']' : at[depth]))
            return false;
    return true;
}

/* `tensor(0.5, device='cuda:0')`, `np.float32(0.5)`. */
static bool read_wrapped(const char *at, Numeral *numeral)
{
    static const char *const types[] = {"tensor", "array",  "devicearray", "float", "bfloat",
                                        "int",    "double", "decimal",     NULL};
    size_t size = count_letters(at);
    if (at[size] == '.') {
        at += size + 1;
        size = count_letters(at);
    }
    const char *open = at + size;
    while (is_digit(*open))
        open++;
    if (*open != '(' || !is_one_of(at, size, types) || !read_enclosed(open + 1, numeral))
        return false;
    const char *end = numeral->end;
    for (int depth = 1; depth > 0; end++) {
        if (*end == '\0' || end - numeral->end > WRAPPER_BYTES_MAX)
            return false;
        depth += (*end == '(') - (*end == ')');
    }
    numeral->end = end;
    return true;
}

bool numeral_read_value(const char *text, Numeral *numeral)
{
    const char *at = text;
    while ((*at == ' ' || *at == '\t') && at - text < PADDING_BYTES_MAX)
        at++;
    return read_enclosed(at, numeral) || (is_letter(*at) && read_wrapped(at, numeral));
}
