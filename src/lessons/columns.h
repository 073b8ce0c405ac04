/* What the columns of a CSV of results stand for, by the titles that tuners give them. */
#pragma once

#include "base/csv.h"
#include "spec/spec.h"

/* Each is an index, or negative where there is no such column. */
typedef struct {
    int *params;
    int objectives[OBJECTIVES_MAX];
    int trial;          /* names the trial that a row belongs to */
    int counter;        /* the epoch, or the like */
    int state;          /* whether the trial is done */
    int passing_state;  /* as it was when the row was written, so it may tell only of failure */
    bool is_same_space; /* each parameter that varies has a column, and no other seems to */
} Columns;

/* The caller frees `params`, also when this fails. */
bool columns_find(Columns *columns, const Csv *csv, const Spec *spec, GError **error);
