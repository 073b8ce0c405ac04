/* Reads CSV as pandas and spreadsheets write it: in UTF-8 or UTF-16, with any kind of line end, and
 * with commas, semicolons or tabs between cells. Every error is an ERROR_MISTAKE that starts with
 * its place, and is safe to print. */
#pragma once

#include "base/error.h"

typedef struct {
    char *path;
    char **titles; /* ends with NULL */
    guint n_columns;
    GPtrArray *cells; /* of the row that was last read. Their text lasts as long as the Csv. */
    guint line;       /* where that row starts */

    char *text, *at;
    guint line_at;
    char separator;
} Csv;

/* Reads the titles. */
Csv *csv_open(const char *path, GError **error);
void csv_free(Csv *csv);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Csv, csv_free)

/* Reads the next row that is not blank. False with no error at the end. */
bool csv_next(Csv *csv, GError **error);
/* Whether all of `cell` is a number, which may be an infinity or NaN. */
bool csv_number(const Csv *csv, const char *cell, double *number);

/* `line` may be 0. */
void csv_error(const Csv *csv, guint line, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
#define fail_csv(...) (csv_error(__VA_ARGS__), false)
