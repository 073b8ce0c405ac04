/* Least-squares boosting (Friedman 2001) of oblivious trees, which ask one question at each depth.
 * Private to search/. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { BOOST_BINS = 32, BOOST_DEPTH = 4, BOOST_ROUNDS_MAX = 120, BOOST_FOLDS = 4 };

typedef struct {
    guint n_rows, n_columns;
    guint8 *bins;    /* [column][row], each below BOOST_BINS */
    bool *ordered;   /* [column] */
    bool *ignored;   /* [column]; not all of them */
    double *targets; /* [row], with a weighted mean of 0 */
    double *weights; /* [row], about 1 */
} Table;

typedef struct {
    guint columns[BOOST_DEPTH];
    guint32 yes[BOOST_DEPTH]; /* a bit for each bin that answers yes */
    double leaves[1 << BOOST_DEPTH];
} Tree;

/* One model for each fold. A row is judged only by the model of its own fold, which never saw
 * it. */
typedef struct {
    const Table *table;
    guint n_rounds;
    double missed; /* the weighted sum of squared errors */
    Tree trees[BOOST_FOLDS][BOOST_ROUNDS_MAX];
    double errors[]; /* [row]: its target, less what is predicted */
} Boost;

/* `table` is borrowed. The caller frees the result. */
Boost *boost_fit(const Table *table);
/* By how much the prediction for `row` rises when it has `bin` in `column`. */
double boost_shift(const Boost *boost, guint row, guint column, guint8 bin);
