#include "backends/listing.h"

#include <fts.h>
#include <sys/stat.h>

static guint64 mix(guint64 hash, guint64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static guint64 signature_of(const FTSENT *entry)
{
    const struct stat *status = entry->fts_statp;
    guint64 hash = mix(g_str_hash(entry->fts_path), status->st_size);
    return mix(mix(hash, status->st_mtim.tv_sec), status->st_mtim.tv_nsec);
}

Listing listing_of_folder(const char *path)
{
    Listing listing = {0};
    char *roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return listing;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        bool is_file = entry->fts_info == FTS_F || entry->fts_info == FTS_SL;
        if (is_file || entry->fts_info == FTS_D)
            listing.signature += signature_of(entry); /* a sum, as the order may vary */
        listing.has_files |= is_file;
    }
    fts_close(walk);
    return listing;
}
