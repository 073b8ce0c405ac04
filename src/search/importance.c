/* Permutation importance (Breiman 2001): how much worse boosted trees predict the ranks of results
 * that they have not seen, once a parameter takes its value from another result.
 *
 * A search that learns crowds its results together, so lonely ones weigh more. */
#include "search/importance.h"

#include "search/boost.h"
#include "search/rng.h"

#include <stdlib.h>

/* A cell is one parameter of one result. */
enum {
    WEIGHED_CELLS_MAX = 1 << 21,
    MODELLED_CELLS_MAX = 1 << 17,
    ROWS_MAX = 2000,
    CROWD_BINS = 8,
    SWAPS_MIN = 1000, /* for each parameter */
    REFITS_MAX = 8,
};

/* At 1, weights would undo the crowding, and leave all to the few lonely results. */
#define EVENNESS 0.75
#define SHARE_MIN 0.002
#define BYSTANDER_FIT_MIN 0.2 /* a poor model misses no parameter */
#define BYSTANDER_SHARE_MAX 0.2
#define BYSTANDER_DOUBTS 2 /* a model that misses so many standard errors more is worse */

typedef struct {
    const double *point;
    double loss, weight;
    double key; /* to sort by */
    guint row;
} Result;

static int compare_keys(const void *a, const void *b)
{
    const Result *left = a, *right = b;
    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    return (left->row > right->row) - (left->row < right->row);
}

static guint crowd_bin(const Param *param, double value)
{
    return isnan(value) ? CROWD_BINS
                        : fmin(fmax(param_to_unit(param, value), 0), 0.99) * CROWD_BINS;
}

static void weigh(const Space *space, Result *results, guint count)
{
    g_autofree guint *crowds = g_new0(guint, space->n_params * (CROWD_BINS + 1));
    for (Result *result = results; result < results + count; result++)
        for (guint i = 0; i < space->n_params; i++)
            crowds[i * (CROWD_BINS + 1) + crowd_bin(&space->params[i], result->point[i])]++;
    for (Result *result = results; result < results + count; result++) {
        double rarity = 0;
        for (guint i = 0; i < space->n_params; i++)
            rarity +=
                1.0 / crowds[i * (CROWD_BINS + 1) + crowd_bin(&space->params[i], result->point[i])];
        result->weight = pow(rarity, EVENNESS);
    }
}

/* Priority sampling (Duffield, Lund and Thorup 2007): the first `n_rows` come to stand for all. */
static void thin(Result *results, guint count, guint n_rows, Rng *rng)
{
    for (guint r = 0; r < count; r++)
        results[r].key = rng_unit(rng) / results[r].weight;
    qsort(results, count, sizeof *results, compare_keys);
    double least = n_rows < count ? 1 / results[n_rows].key : 0, total = 0;
    for (guint r = 0; r < n_rows; r++)
        total += results[r].weight = fmax(results[r].weight, least);
    for (guint r = 0; r < n_rows; r++) {
        results[r].weight *= n_rows / total;
        results[r].row = r;
    }
}

/* For each row, the share of all weight that has a lower key, with half of what ties. Returns
 * whether the keys differ. */
static bool rank_by_key(const Result *results, guint n_rows, double *ranks)
{
    g_autofree Result *sorted = g_memdup2(results, n_rows * sizeof *results);
    qsort(sorted, n_rows, sizeof *sorted, compare_keys);
    double below = 0;
    for (guint start = 0, end = 0; start < n_rows;) {
        double tied = 0;
        while (end < n_rows && sorted[end].key == sorted[start].key)
            tied += sorted[end++].weight;
        while (start < end)
            ranks[sorted[start++].row] = (below + tied / 2) / n_rows;
        below += tied;
    }
    return sorted[0].key != sorted[n_rows - 1].key;
}

/* Where the parameter is inactive it borrows a value at random. Being inactive then tells the model
 * nothing, and the credit goes to the parameter that decides it. False if it never varies. */
static bool fill_column(Table *table, const Param *param, guint i, Result *results, Rng *rng)
{
    guint n_rows = table->n_rows, n_active = 0;
    g_autofree double *values = g_new(double, n_rows);
    for (guint r = 0; r < n_rows; r++)
        if (!isnan(results[r].point[i]))
            values[n_active++] = results[r].point[i];
    if (n_active == 0)
        return false;
    for (guint r = 0; r < n_rows; r++) {
        double value = results[r].point[i];
        results[r].key = isnan(value) ? values[rng_bits(rng) % n_active] : value;
    }
    if (!rank_by_key(results, n_rows, values))
        return false;

    bool by_index = !param_is_range(param) && param->n_choices <= BOOST_BINS;
    guint8 *bins = &table->bins[table->n_columns * n_rows];
    for (guint r = 0; r < n_rows; r++)
        bins[r] = by_index ? results[r].key : values[r] * BOOST_BINS;
    table->ordered[table->n_columns++] = param_is_ordered(param);
    return true;
}

/* The standard error of the weighted sum of errors^2 - scale * others^2. */
static double doubt_of(const Table *table, const double *errors, double scale, const double *others)
{
    double variance = 0;
    for (guint r = 0; r < table->n_rows; r++)
        variance += pow(table->weights[r] * (pow(errors[r], 2) - scale * pow(others[r], 2)), 2);
    return sqrt(variance);
}

/* Less one standard error, so that luck with a few results does not pass for a fit. */
static double fit_of(const Boost *boost)
{
    const Table *table = boost->table;
    double total = 0;
    for (guint r = 0; r < table->n_rows; r++)
        total += table->weights[r] * pow(table->targets[r], 2);
    double doubt = doubt_of(table, boost->errors, boost->missed / total, table->targets);
    return fmax(1 - (boost->missed + doubt) / total, 0);
}

static double harm_of_swapping(const Boost *boost, guint column, Rng *rng)
{
    const Table *table = boost->table;
    guint n_rows = table->n_rows;
    double harm = 0;
    for (guint swap = 0; swap < (SWAPS_MIN / n_rows + 1) * n_rows; swap++) {
        guint row = swap % n_rows, donor = rng_bits(rng) % n_rows;
        double shift = boost_shift(boost, row, column, table->bins[column * n_rows + donor]);
        harm +=
            table->weights[row] * table->weights[donor] * shift * (shift - 2 * boost->errors[row]);
    }
    /* Above 0, so that parameters share alike when the model has found nothing. */
    return fmax(harm, G_MINFLOAT);
}

/* `shares` is by column. */
static void share_out(const Boost *boost, Rng *rng, double *shares)
{
    const Table *table = boost->table;
    double total = 0;
    for (guint c = 0; c < table->n_columns; c++)
        total += shares[c] = table->ignored[c] ? 0 : harm_of_swapping(boost, c, rng);
    for (guint c = 0; c < table->n_columns; c++)
        shares[c] /= total;
}

/* A parameter that the search happened to settle marks the crowd as well as those that matter, and
 * the trees lean on it. So the weakest are left out in turn, for good if they are not missed. */
static void drop_bystanders(Table *table, const Boost *full, Rng *rng, double *shares)
{
    if (fit_of(full) < BYSTANDER_FIT_MIN)
        return;
    g_autofree bool *is_needed = g_new0(bool, table->n_columns);
    for (guint refit = 0, cells = 0; refit < REFITS_MAX && cells < MODELLED_CELLS_MAX; refit++) {
        guint weakest = G_MAXUINT, n_left = 0;
        for (guint c = 0; c < table->n_columns; c++) {
            table->ignored[c] = shares[c] < SHARE_MIN;
            n_left += !table->ignored[c];
            if (!table->ignored[c] && !is_needed[c] &&
                (weakest == G_MAXUINT || shares[c] < shares[weakest]))
                weakest = c;
        }
        if (weakest == G_MAXUINT || n_left == 1 || shares[weakest] > BYSTANDER_SHARE_MAX)
            return;
        table->ignored[weakest] = true;
        cells += n_left * table->n_rows;
        g_autofree Boost *boost = boost_fit(table);
        is_needed[weakest] = boost->missed - full->missed >
                             BYSTANDER_DOUBTS * doubt_of(table, boost->errors, 1, full->errors);
        if (!is_needed[weakest])
            share_out(boost, rng, shares);
    }
}

static void explain(const Space *space, Result *results, guint n_rows, Rng *rng, Importance *answer)
{
    g_autofree guint8 *bins = g_new(guint8, (gsize)space->n_params * n_rows);
    g_autofree bool *ordered = g_new(bool, space->n_params),
                    *ignored = g_new0(bool, space->n_params);
    g_autofree guint *param_of_column = g_new0(guint, space->n_params);
    g_autofree double *targets = g_new(double, n_rows), *weights = g_new(double, n_rows);
    Table table = {n_rows, 0, bins, ordered, ignored, targets, weights};
    for (guint i = 0; i < space->n_params; i++)
        if (fill_column(&table, &space->params[i], i, results, rng))
            param_of_column[table.n_columns - 1] = i;
    for (guint r = 0; r < n_rows; r++)
        results[r].key = results[r].loss;
    if (!rank_by_key(results, n_rows, targets) || table.n_columns == 0)
        return;
    for (guint r = 0; r < n_rows; r++) {
        targets[r] -= 0.5;
        weights[r] = results[r].weight;
    }

    g_autofree Boost *boost = boost_fit(&table);
    answer->fit = fit_of(boost);
    g_autofree double *shares = g_new0(double, table.n_columns);
    share_out(boost, rng, shares);
    drop_bystanders(&table, boost, rng, shares);
    for (guint c = 0; c < table.n_columns; c++)
        answer->shares[param_of_column[c]] = shares[c];
}

Importance importance_of(const Space *space, const double *points, const double *losses,
                         guint count, guint most)
{
    g_assert(count >= IMPORTANCE_RESULTS_MIN);
    Importance answer = {.shares = g_new0(double, space->n_params)};
    if (space->n_params == 0)
        return answer;

    Rng rng = {0};
    guint n_weighed = MIN(MIN(count, most), MAX(WEIGHED_CELLS_MAX / space->n_params, ROWS_MAX));
    g_autofree Result *results = g_new(Result, n_weighed);
    for (guint r = 0; r < n_weighed; r++) {
        /* One at random from each stretch, since a fixed stride could fall in step with a grid. */
        gsize start = (gsize)r * count / n_weighed, end = (gsize)(r + 1) * count / n_weighed;
        gsize index = start + rng_bits(&rng) % (end - start);
        results[r] = (Result){&points[index * space->n_params], losses[index], .row = r};
    }
    weigh(space, results, n_weighed);
    guint n_rows = CLAMP(MODELLED_CELLS_MAX / space->n_params, IMPORTANCE_RESULTS_MIN, ROWS_MAX);
    n_rows = MIN(n_rows, n_weighed);
    thin(results, n_weighed, n_rows, &rng);
    explain(space, results, n_rows, &rng, &answer);
    return answer;
}
