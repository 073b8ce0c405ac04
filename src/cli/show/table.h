/* Aligned columns in bounded memory. The rows are given twice, to measure and then to print:
 *
 *     for (g_auto(Table) table = table_to(stdout); table_pass(&table);) { ...cells and rows... }
 */
#pragma once

#include "cli/show/style.h"

typedef struct {
    FILE *out;
    const Style *style;
    const char *indent;
    int pass;
    GArray *widths;
    guint column;
    GString *row;
} Table;

Table table_to(FILE *out);
void table_clear(Table *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, table_clear)

bool table_pass(Table *table);
bool table_is_printing(const Table *table);
/* `colour` is one of the table's style, or "". The text may be anyone's. */
void table_cell(Table *table, const char *colour, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* A cell for each of `titles`, which end with NULL. */
void table_titles(Table *table, const char *const *titles);
void table_end_row(Table *table);
