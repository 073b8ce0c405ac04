/* All the formulas of an experiment, and the names by which they know each other. Private to
 * spec/. */
#pragma once

#include "spec/formula.h"
#include "spec/needs.h"
#include "spec/params.h"

/* A bundle's rules. Pool `p` is at NEED_FIRST_POOL + p. */
enum { NEED_COUNT, NEED_GPUS, NEED_GPU_MEMORY, NEED_FIRST_POOL };
enum { NEEDS_MAX = NEED_FIRST_POOL + POOLS_MAX };

typedef struct {
    const char *name;          /* NULL for the main process */
    const char *why;           /* or NULL */
    Formula *needs[NEEDS_MAX]; /* NULL where none is given */
} BundleRules;

typedef struct Rules Rules;
struct Rules {
    GPtrArray *formulas;
    GHashTable *lets, *needs; /* formulas by rules_spelling; a worker's need is GROUP.NEED */

    Formula *whens[PARAMS_MAX]; /* by parameter */
    GArray *settling;           /* the indexes of those that have one, each after all it needs */
    GPtrArray *constraints;

    Resources resources;
    Formula *capacity[NEEDS_MAX];
    BundleRules bundles[BUNDLES_MAX];
    guint n_bundles;
    Needs fixed; /* unless resources.varies */
};

Rules *rules_new(void);
void rules_free(Rules *rules);

/* Parses an expression, or {value: EXPRESSION, why: TEXT}. `rules` owns the result. */
Formula *rules_add(Rules *rules, const Node *node, const char *label, GError **error);
/* The text under a map's `why`, if it has one. */
bool rules_read_why(const Node *map, const char **why, GError **error);
/* A name as formulas write it: batch-size is batch_size. The caller frees it. */
char *rules_spelling(const char *name);

/* Each reads the key of its name; the last, every parameter's `when`. */
bool rules_read_let(Spec *spec, const Node *map, GError **error);
bool rules_read_constraints(Spec *spec, const Node *node, GError **error);
bool rules_read_capacity(Spec *spec, const Node *map, GError **error);
bool rules_read_resources(Spec *spec, const Node *map, GError **error);
bool rules_read_whens(Spec *spec, const Node *params, GError **error);

/* Turns `workers: {count: 4}` in an experiment or a used file into one named group. */
void rules_name_workers(Node *root);

/* Once all are read: binds names, refuses cycles and plain slips, and marks `ruling` parameters.
 * A stored experiment no longer tells who wrote what, and is spared the checks that need that. */
bool rules_check(Spec *spec, bool is_stored, GError **error);
/* After that, these evaluate what does not vary, at any settled point. */
bool rules_check_conditions(const Spec *spec, const double *point, GError **error);
bool rules_check_needs(Spec *spec, const double *point, GError **error);

const char *need_name(const Resources *resources, guint need);
