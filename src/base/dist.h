/* The self-contained build that `./dev dist` makes, for machines that have glibc 2.28 or later and
 * none of besom's libraries. It is one folder, which may be put anywhere:
 *
 *     besom-linux-x86_64/bin/besom
 *                        libexec/besom/  every library but glibc's own
 *                        share/besom/    certificates.pem, licenses/
 *
 * It holds only plain files and folders, no links. A wheel installs these three parts in its
 * environment, so the folder may hold much that is not besom's. */
#pragma once

#include "base/error.h"

#define DIST_NAME "besom-linux-x86_64"
/* Within the folder. */
#define DIST_PROGRAM "bin/besom"
#define DIST_CERTIFICATES "share/besom/certificates.pem"

/* The paths of those parts within the folder; the last is NULL. */
extern const char *const dist_parts[];

/* The absolute path of the folder to upload them from: the one that BESOM_DIST names, else the one
 * that this besom runs from, else dist/DIST_NAME beside this besom or one level up, as for
 * build/besom and build/asan/besom. BESOM_DIST may also name the folder that holds it, as
 * build/dist does. */
char *dist_find(GError **error);

/* The folder that this besom runs from. NULL for an ordinary build. */
char *dist_own_folder(void);
