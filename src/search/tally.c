/* Wegman's adaptive sampling: each time the set is full, the share of hashes that it keeps is
 * halved. */
#include "search/tally.h"

#include <math.h>

void tally_init(Tally *tally)
{
    *tally = (Tally){.kept = g_hash_table_new(NULL, NULL)};
}

void tally_clear(Tally *tally)
{
    g_hash_table_unref(tally->kept);
}

static gboolean is_left_out(gpointer hash, gpointer value G_GNUC_UNUSED, gpointer data)
{
    const Tally *tally = data;
    return GPOINTER_TO_SIZE(hash) > G_MAXSIZE >> tally->level;
}

void tally_add(Tally *tally, gsize hash)
{
    if (is_left_out(GSIZE_TO_POINTER(hash), NULL, tally))
        return;
    g_hash_table_add(tally->kept, GSIZE_TO_POINTER(hash));
    if (g_hash_table_size(tally->kept) > TALLY_EXACT_MAX) {
        tally->level++;
        g_hash_table_foreach_remove(tally->kept, is_left_out, tally);
    }
}

double tally_count(const Tally *tally)
{
    return ldexp(g_hash_table_size(tally->kept), (int)tally->level);
}
