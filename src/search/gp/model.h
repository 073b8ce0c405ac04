/* Gaussian process regression of one loss. Private to search/gp/.
 *
 * What is modelled is ln(excess + shift), where a loss's excess is how far it lies above the least,
 * in units of the typical such distance. The shift is fitted with the kernel: a large one leaves
 * losses as they are, and a small one tames diverged trials and magnifies the best. */
#pragma once

#include "search/gp/kernel.h"

#include <stdbool.h>

enum { BATCH_MAX = 64 };

typedef struct Model Model;

/* A normal distribution of a warped loss, without the noise. */
typedef struct {
    double mean, deviation;
} Belief;

/* `is_unordered` has a flag for each axis, and must outlive the model. */
Model *model_new(guint n_axes, const bool *is_unordered);
void model_free(Model *model);

/* Learns from finite `losses` at `places`, which is [row][axis]. Nothing of an earlier fit is used.
 * False if the losses are all the same. */
bool model_fit(Model *model, const double *places, const double *losses, guint n_rows);
/* `places` starts with those of the fit. The others, up to `n_rows`, are taken to have turned out
 * just as expected, which leaves no doubt to explore there. It must precede predictions. */
bool model_condition(Model *model, const double *places, guint n_rows);
/* `count` is at most BATCH_MAX. */
void model_predict(Model *model, const double *places, guint count, Belief *beliefs);
/* The mean of the belief at a row. */
double model_mean_at(const Model *model, guint row);
/* The mean of the fit's warped losses. */
double model_typical(const Model *model);
/* The warped loss is ln(excess + shift), so exp of it is the loss on a linear scale of its own. */
double model_warp(const Model *model, double loss);
