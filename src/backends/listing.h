/* A folder and all below it, boiled down to what tells whether it has changed. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    guint64 signature; /* of names, sizes and times of change */
    bool has_files;
} Listing;

/* Links are not followed. What cannot be read counts as absent. */
Listing listing_of_folder(const char *path);
