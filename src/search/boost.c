#include "search/boost.h"

#include <math.h>
#include <string.h>

enum {
    LEAVES = 1 << BOOST_DEPTH,
    PATIENCE_ROUNDS = 15, /* that may pass with no better prediction of unseen rows */
};

#define LEARNING_RATE 0.2
#define LEAF_PRIOR_WEIGHT 1.0 /* draws a leaf of few rows towards 0 */

typedef struct {
    float sum, weight;
} Mass;

static float merit_of(float sum, float weight)
{
    return sum * sum / (weight + (float)LEAF_PRIOR_WEIGHT);
}

/* An ordered column asks "this bin or below?", and any other "this bin?". */
static void add_merits(Mass *bins, bool ordered, float *merits)
{
    Mass all = {0};
    for (guint b = 0; b < BOOST_BINS; b++) {
        all = (Mass){all.sum + bins[b].sum, all.weight + bins[b].weight};
        if (ordered)
            bins[b] = all;
    }
#pragma omp simd
    for (guint b = 0; b < BOOST_BINS; b++)
        merits[b] += merit_of(bins[b].sum, bins[b].weight) +
                     merit_of(all.sum - bins[b].sum, all.weight - bins[b].weight);
}

static void choose_question(const Table *table, const Mass *rows, const guint8 *leaf_of_row,
                            guint depth, Tree *tree)
{
    float best = -1;
    for (guint column = 0; column < table->n_columns; column++) {
        if (table->ignored[column])
            continue;
        const guint8 *bins = &table->bins[column * table->n_rows];
        Mass masses[LEAVES / 2][BOOST_BINS] = {0};
        for (guint row = 0; row < table->n_rows; row++) {
            Mass *mass = &masses[leaf_of_row[row]][bins[row]];
            *mass = (Mass){mass->sum + rows[row].sum, mass->weight + rows[row].weight};
        }
        float merits[BOOST_BINS] = {0};
        for (guint leaf = 0; leaf < 1U << depth; leaf++)
            add_merits(masses[leaf], table->ordered[column], merits);
        for (guint b = 0; b < BOOST_BINS; b++) {
            if (merits[b] <= best)
                continue;
            best = merits[b];
            tree->columns[depth] = column;
            tree->yes[depth] = table->ordered[column] ? (2U << b) - 1 : 1U << b;
        }
    }
}

static guint answer(const Tree *tree, guint depth, guint8 bin)
{
    return (tree->yes[depth] >> bin & 1) << depth;
}

/* Fits a tree to the errors outside `fold`, and takes it off all of them. */
static void grow(const Table *table, guint fold, double *errors, Tree *tree)
{
    guint n_rows = table->n_rows;
    g_autofree Mass *rows = g_new0(Mass, n_rows);
    g_autofree guint8 *leaf_of_row = g_new0(guint8, n_rows);
    for (guint row = 0; row < n_rows; row++)
        if (row % BOOST_FOLDS != fold)
            rows[row] = (Mass){table->weights[row] * errors[row], table->weights[row]};
    for (guint depth = 0; depth < BOOST_DEPTH; depth++) {
        choose_question(table, rows, leaf_of_row, depth, tree);
        const guint8 *bins = &table->bins[tree->columns[depth] * n_rows];
        for (guint row = 0; row < n_rows; row++)
            leaf_of_row[row] |= answer(tree, depth, bins[row]);
    }

    double weights[LEAVES] = {0};
    for (guint row = 0; row < n_rows; row++) {
        tree->leaves[leaf_of_row[row]] += rows[row].sum;
        weights[leaf_of_row[row]] += rows[row].weight;
    }
    for (guint leaf = 0; leaf < LEAVES; leaf++)
        tree->leaves[leaf] *= LEARNING_RATE / (weights[leaf] + LEAF_PRIOR_WEIGHT);
    for (guint row = 0; row < n_rows; row++)
        errors[row] -= tree->leaves[leaf_of_row[row]];
}

Boost *boost_fit(const Table *table)
{
    guint n_rows = table->n_rows;
    Boost *boost = g_malloc0(sizeof *boost + n_rows * sizeof(double));
    boost->table = table;
    g_autofree double *errors = g_new(double, (gsize)BOOST_FOLDS *n_rows); /* [fold][row] */
    for (guint fold = 0; fold < BOOST_FOLDS; fold++)
        memcpy(&errors[fold * n_rows], table->targets, n_rows * sizeof(double));

    boost->missed = INFINITY;
    for (guint round = 0; round < MIN(boost->n_rounds + PATIENCE_ROUNDS, BOOST_ROUNDS_MAX);
         round++) {
        for (guint fold = 0; fold < BOOST_FOLDS; fold++)
            grow(table, fold, &errors[fold * n_rows], &boost->trees[fold][round]);
        double unseen = 0;
        for (guint row = 0; row < n_rows; row++)
            unseen += table->weights[row] * pow(errors[row % BOOST_FOLDS * n_rows + row], 2);
        if (unseen >= boost->missed)
            continue;
        boost->missed = unseen;
        boost->n_rounds = round + 1;
        for (guint row = 0; row < n_rows; row++)
            boost->errors[row] = errors[row % BOOST_FOLDS * n_rows + row];
    }
    return boost;
}

double boost_shift(const Boost *boost, guint row, guint column, guint8 bin)
{
    const Table *table = boost->table;
    const Tree *trees = boost->trees[row % BOOST_FOLDS];
    double shift = 0;
    for (const Tree *tree = trees; tree < trees + boost->n_rounds; tree++) {
        bool asks = false;
        for (guint depth = 0; depth < BOOST_DEPTH; depth++)
            asks |= tree->columns[depth] == column;
        if (!asks)
            continue;
        guint before = 0, after = 0;
        for (guint depth = 0; depth < BOOST_DEPTH; depth++) {
            guint8 own = table->bins[tree->columns[depth] * table->n_rows + row];
            before |= answer(tree, depth, own);
            after |= answer(tree, depth, tree->columns[depth] == column ? bin : own);
        }
        shift += tree->leaves[after] - tree->leaves[before];
    }
    return shift;
}
