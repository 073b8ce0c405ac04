/* An archive in memory, which is the same for the same files. All of it blocks. */
#pragma once

#include "pack/manifest.h"

typedef enum {
    PACK_ZIP,
    PACK_TAR_GZ,
    PACK_TAR_GZ_HASTY, /* takes a third of the time, for a tenth more bytes */
} PackFormat;

typedef struct Packer Packer;

/* Until it is freed, on the same thread, that thread's locale is UTF-8. */
Packer *packer_new(PackFormat format, size_t bytes_max, GError **error);
void packer_free(Packer *packer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Packer, packer_free)

/* The entries of `folder`, with `prefix` before each name. */
bool packer_add(Packer *packer, const char *prefix, const char *folder, const Manifest *manifest,
                GError **error);
/* A name, a content, a name and so on, and then NULL. `files` may be NULL. */
bool packer_add_texts(Packer *packer, const char *const *files, GError **error);
/* Past `bytes_max` the other calls do little and succeed, so this must be asked at the end. */
bool packer_is_over(const Packer *packer);
GBytes *packer_finish(Packer *packer, GError **error);
