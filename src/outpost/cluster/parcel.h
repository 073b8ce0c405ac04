/* What passes through ssh, either way: any number of files, then a note in JSON, and so on. What a
 * login script prints in between is skipped. A failed write shows in the stream's error flag. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdio.h>

/* Takes over `note`. */
void parcel_put_note(FILE *out, json_t *note);
void parcel_put_bytes(FILE *out, const char *name, GBytes *bytes);
/* Succeeds when there is no such file. With the `mark` of the receiver's copy, which may be NULL,
 * a file that has only grown is sent from there on. */
bool parcel_put_file(FILE *out, const char *folder, const char *name, const char *mark,
                     GError **error);
/* All the files in and below `folder`/`name`. A link to a file goes as that file. */
bool parcel_put_tree(FILE *out, const char *folder, const char *name, GError **error);
/* The caller frees it. */
char *parcel_mark(const char *folder, const char *name);

/* The next note. The files before it go into `folder`, each replacing the old one at a stroke. At
 * the stream's end it returns NULL and sets no error. */
json_t *parcel_take(FILE *in, const char *folder, GError **error);
