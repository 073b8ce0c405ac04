/* Finds the lawful point of highest merit. Private to search/gp/. */
#pragma once

#include "search/gp/model.h"
#include "search/strategy.h"

/* How many parameters vary. A place has a coordinate for each, and `is_unordered` gets a flag. */
guint place_find_axes(const Space *space, bool *is_unordered);
/* Where a model sees a settled point: from 0 to 1 on an ordered axis, else at a whole number. */
void place_of(const Space *space, const double *point, double *place);

/* Gives the merits of up to BATCH_MAX places. */
typedef void Merit(void *data, const double *places, guint count, double *merits);

typedef struct {
    Merit *merit;
    void *data;
    guint n_varying;       /* parameters */
    guint n_axes;          /* of a place; those beyond the parameters' are 0 */
    const Sample **starts; /* good trials, the best first; at least one */
    guint n_starts;
    bool is_local; /* look only near them */
} Climb;

/* False if it came by no lawful point. */
bool climb(const Climb *task, Request *request, double *point);
