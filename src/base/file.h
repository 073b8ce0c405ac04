#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* The content of `path`, but no more than one byte past `bytes_max`, so that a pipe or a device is
 * as safe as a file. NULL, with errno set, if it cannot be read. */
static inline GString *file_read_bounded(const char *path, size_t bytes_max)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    GString *bytes = g_string_new(NULL);
    for (char block[BUFSIZ]; !feof(file) && !ferror(file) && bytes->len <= bytes_max;) {
        size_t count = fread(block, 1, MIN(sizeof block, bytes_max + 1 - bytes->len), file);
        g_string_append_len(bytes, block, (gssize)count);
    }
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        g_string_free(g_steal_pointer(&bytes), TRUE);
    errno = cause;
    return bytes;
}

/* Readers see the old text or the new. GLib's own way to that waits for the disk. False, with errno
 * set, on failure. */
static inline bool file_replace_unsynced(const char *path, const char *text)
{
    g_autofree char *draft = g_strconcat(path, ".new", NULL);
    return g_file_set_contents_full(draft, text, -1, G_FILE_SET_CONTENTS_NONE, 0666, NULL) &&
           rename(draft, path) == 0;
}
