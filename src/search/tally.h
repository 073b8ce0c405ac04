/* Counts distinct hashes in bounded memory. Private to search/. */
#pragma once

#include <glib.h>

/* The count is exact up to here, and then an estimate that is good to about 1%. */
enum { TALLY_EXACT_MAX = 1 << 16 };

typedef struct {
    GHashTable *kept;
    guint level; /* a hash is kept if it starts with so many zero bits */
} Tally;

void tally_init(Tally *tally);
void tally_clear(Tally *tally);
void tally_add(Tally *tally, gsize hash);
double tally_count(const Tally *tally);
