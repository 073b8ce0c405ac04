/* Proposes points. Pure numerics: no I/O, no clock, no global state.
 *
 * The contract, which one suite checks for every kind:
 * - A point is legal for the space, is settled (NAN where inactive), meets the constraints and the
 *   filter, and differs from every point suggested or added before.
 * - The space's default point, if it has one that may be suggested, is trial 1. The spec's
 *   first points follow in their order, less those that may not.
 * - A suggestion depends only on the seed, the trial's number, and the points and results given so
 *   far. So a searcher that is rebuilt by searcher_add and searcher_observe, in the order of the
 *   trials, goes on exactly as one that ran them one at a time. */
#pragma once

#include "spec/spec.h"

typedef struct Searcher Searcher;

/* `spec` must outlive the searcher. */
Searcher *searcher_new(const Spec *spec);
void searcher_free(Searcher *searcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Searcher, searcher_free)

/* Whether a settled point that meets the constraints can run at all. It depends only on the
 * parameters that are `ruling`. */
typedef bool PointFilter(const double *point, void *data);
/* Points that it refuses are never suggested. Set it before the first suggestion. */
void searcher_set_filter(Searcher *searcher, PointFilter *filter, void *data);
/* How many distinct points would have been suggested but for the filter. Once a finite space is
 * used up, that is all which meet the constraints and fail the filter. A rebuilt searcher counts
 * anew. Cheap. */
double searcher_skipped(const Searcher *searcher);

/* Whether suggestions depend on results. */
bool search_learns(const Spec *spec);

/* Fills `point`, which counts as running from now on. False when the space is used up, or when
 * its ruling parameters have too many combinations to try and a bounded search finds no point.
 * Here and in searcher_add, trials' numbers rise from 1, and may skip some. */
bool searcher_suggest(Searcher *searcher, guint trial, double *point);
/* As searcher_suggest, for a point that was chosen earlier. */
void searcher_add(Searcher *searcher, guint trial, const double *point);
/* As searcher_add, for a point that the user chose. It uses up no place in a sequence of draws. If
 * `trial` is the last that was suggested, that suggestion is undone, and may be made again. */
void searcher_add_queued(Searcher *searcher, guint trial, const double *point);
/* The trial is over. `scores` has one finite value an objective, as the trial printed it (so it is
 * not negated for `maximize`); it is NULL when the trial failed. A trial that failed or was cut
 * short may be observed again, and the newer result takes the place of the older. */
void searcher_observe(Searcher *searcher, guint trial, const double *scores);
/* A result of an earlier experiment, given before any trial. It teaches, and is no trial. A range's
 * value may lie outside the range, and a parameter that was inactive or did not exist is NAN. With
 * `is_tried` it is a legal, settled point of this very space, and is not suggested again. */
void searcher_teach(Searcher *searcher, const double *point, const double *scores, bool is_tried);
/* Does ahead of time whatever part of the next suggestion it can. It changes no suggestion. */
void searcher_prepare(Searcher *searcher);

/* What `spec->search` stands for, as a phrase: "tpe", "gp, then tpe from trial 400". The caller
 * frees it. */
char *search_describe(const Spec *spec);
