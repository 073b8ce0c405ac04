/* Which files of a folder travel with the trials. Private to code.c. */
#pragma once

#include "base/error.h"

enum { MANIFEST_ENTRIES_MAX = 100000 };

typedef struct {
    char *path;   /* from the folder */
    char *source; /* where it is read: another entry's path if it came by a link, else NULL */
    gint64 size;
    bool is_folder, is_executable;
} ManifestEntry;

typedef struct {
    GArray *entries; /* of ManifestEntry, each folder before what is in it, in a fixed order */
    gint64 bytes;
    GPtrArray *lost_links; /* the paths of those that lead to nothing among the entries */
} Manifest;

/* Reads no file but the patterns'. `folder` has no link in it. `experiment`, and the folder that
 * holds it, are left out. Gives up, but succeeds, once it has more than MANIFEST_ENTRIES_MAX. */
bool manifest_make(Manifest *manifest, const char *folder, char *const *exclude,
                   const char *experiment, GError **error);
void manifest_clear(Manifest *manifest);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Manifest, manifest_clear)

/* "data/ (1.2 GB), model.pt (300 MB)"; or by their numbers of files. The caller frees it. */
char *manifest_name_largest(const Manifest *manifest, bool by_count);
