/* Sobol's sequence (1967) under Owen's nested scrambling (1995).
 *
 * Each parameter that varies has a 32 x 32 matrix of bits, which takes the trial's index to the
 * binary digits of a coordinate. The matrix follows from a primitive polynomial over GF(2), held
 * as the bits of its coefficients, and from a few free initial numbers. As Joe and Kuo (2008) do,
 * we choose those so that pairs of coordinates are even. Only the scrambling depends on the seed.
 */
#include "search/strategy.h"

enum {
    BITS = 32,
    /* Choosing is quadratic, so later dimensions take the first initial numbers drawn. */
    CHOSEN_DIMENSIONS_MAX = 24,
    CHOICE_DRAWS = 16,
    CHOICE_BITS = 8, /* a choice is judged by the first 2^8 points */
};

typedef struct {
    guint32 rows[BITS]; /* digit r is the parity of rows[r] & index */
} Matrix;

typedef struct {
    guint64 scramble;
    Matrix matrices[];
} Sobol;

static guint degree_of(guint32 polynomial)
{
    return g_bit_storage(polynomial) - 1;
}

static guint32 multiply(guint32 a, guint32 b, guint32 modulus)
{
    guint32 product = 0;
    for (; b != 0; b >>= 1, a <<= 1) {
        a = MIN(a, a ^ modulus);
        if (b & 1)
            product ^= a;
    }
    return product;
}

static guint32 power_of_x(guint32 exponent, guint32 modulus)
{
    guint32 power = 1;
    for (guint32 square = 2; exponent != 0; exponent >>= 1) {
        if (exponent & 1)
            power = multiply(square, power, modulus);
        square = multiply(square, square, modulus);
    }
    return power;
}

/* Whether the powers of x first return to 1 after 2^degree - 1 steps. */
static bool is_primitive(guint32 polynomial)
{
    guint32 period = (1U << degree_of(polynomial)) - 1;
    if (power_of_x(period, polynomial) != 1)
        return false;
    for (guint32 factor = 3; factor * factor <= period; factor += 2)
        if (period % factor == 0 &&
            (power_of_x(factor, polynomial) == 1 || power_of_x(period / factor, polynomial) == 1))
            return false;
    return true;
}

static guint32 next_primitive(guint32 polynomial)
{
    do
        polynomial += 2;
    while (!is_primitive(polynomial));
    return polynomial;
}

/* The polynomial 1 gives the identity, which is the first dimension. */
static Matrix matrix_draw(guint32 polynomial, Rng *rng)
{
    guint degree = degree_of(polynomial);
    guint32 numbers[BITS]; /* the direction numbers: the kth is odd, and has k + 1 bits */
    Matrix matrix = {0};
    for (guint k = 0; k < BITS; k++) {
        if (degree == 0) {
            numbers[k] = 1;
        } else if (k < degree) {
            numbers[k] = (guint32)(rng_bits(rng) >> (63 - k)) | 1;
        } else {
            numbers[k] = numbers[k - degree];
            for (guint back = 1; back <= degree; back++)
                if (polynomial >> (degree - back) & 1)
                    numbers[k] ^= numbers[k - back] << back;
        }
        for (guint r = 0; r <= k; r++)
            matrix.rows[r] |= (numbers[k] >> (k - r) & 1) << k;
    }
    return matrix;
}

/* How many leading digits of `b` are independent of the first `n_digits` of `a`, over the first
 * 2^bits points. */
static guint independent_digits(const Matrix *a, guint n_digits, const Matrix *b, guint bits)
{
    guint32 basis[CHOICE_BITS];
    guint rank = 0;
    for (; rank < bits; rank++) {
        guint32 row = rank < n_digits ? a->rows[rank] : b->rows[rank - n_digits];
        row &= (1U << bits) - 1;
        for (guint i = 0; i < rank; i++)
            row = MIN(row, row ^ basis[i]);
        if (row == 0)
            break;
        basis[rank] = row;
    }
    return rank - n_digits;
}

/* Grows with the size of the boxes that two coordinates fail to fill equally. */
static guint unevenness(const Matrix *a, const Matrix *b)
{
    guint sum = 0;
    for (guint bits = 2; bits <= CHOICE_BITS; bits++)
        for (guint n_digits = 1; n_digits < bits; n_digits++)
            sum += 1U << 2 * (bits - n_digits - independent_digits(a, n_digits, b, bits));
    return sum;
}

static Matrix matrix_choose(guint32 polynomial, const Matrix *earlier, guint n_earlier)
{
    Rng rng = rng_stream(0, polynomial);
    Matrix best = matrix_draw(polynomial, &rng);
    guint least = G_MAXUINT;
    for (guint draw = 0; n_earlier < CHOSEN_DIMENSIONS_MAX && draw < CHOICE_DRAWS; draw++) {
        Matrix matrix = matrix_draw(polynomial, &rng);
        guint sum = 0;
        for (guint i = 0; i < n_earlier; i++)
            sum += unevenness(&earlier[i], &matrix);
        if (sum < least) {
            least = sum;
            best = matrix;
        }
    }
    return best;
}

static void *sobol_create(const Spec *spec)
{
    const Space *space = &spec->space;
    Sobol *sobol = g_malloc(sizeof *sobol + space->n_params * sizeof(Matrix));
    sobol->scramble = rng_stream(spec->seed, 0).counter; /* no trial has that stream */
    guint32 polynomial = 1;
    for (guint i = 0, dimension = 0; i < space->n_params; i++) {
        if (!param_varies(&space->params[i]))
            continue;
        sobol->matrices[dimension] = matrix_choose(polynomial, sobol->matrices, dimension);
        polynomial = next_primitive(polynomial);
        dimension++;
    }
    return sobol;
}

/* Each digit is flipped, or not, by a hash of the digits before it. */
static double coordinate(const Sobol *sobol, guint dimension, guint32 index)
{
    guint64 key = rng_stream(sobol->scramble, dimension).counter;
    guint64 digits = 1, flips = 0; /* the leading 1 tells "0" from "00" */
    for (guint r = 0; r < BITS; r++) {
        flips = flips << 1 | rng_mix(key + digits) >> 63;
        digits = digits << 1 | __builtin_parity(sobol->matrices[dimension].rows[r] & index);
    }
    return (guint32)(digits ^ flips) * 0x1p-32;
}

static bool sobol_propose(void *state, Request *request, double *point)
{
    const Space *space = request->history->space;
    for (guint i = 0, dimension = 0; i < space->n_params; i++) {
        const Param *param = &space->params[i];
        double unit = param_varies(param) ? coordinate(state, dimension++, request->turn - 1) : 0;
        point[i] = param_draw(param, unit);
    }
    return history_choose(request->history, point) == VERDICT_LAWFUL;
}

const Strategy sobol_strategy = {
    .propose = sobol_propose,
    .create = sobol_create,
    .destroy = g_free,
};
