/* The results in a CSV file: of the trials that were done, and one for each set of values. */
#pragma once

#include "lessons/columns.h"

typedef struct {
    const char *text; /* spelt as the choice that it stands for; NULL when there is no value */
    double number;    /* NAN when it is none */
} SheetValue;

typedef struct {
    double scores[OBJECTIVES_MAX];
    guint n_trials;      /* of which the scores are the means */
    SheetValue values[]; /* one for each parameter of the spec */
} SheetResult;

typedef struct {
    Csv *csv;
    Columns columns;
    GPtrArray *results; /* never empty */
    guint n_unfinished; /* trials that were left out */
} Sheet;

Sheet *sheet_read(const char *path, const Spec *spec, GError **error);
void sheet_free(Sheet *sheet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sheet, sheet_free)
