/* In the tuner's job: keeps S3 up to date with the experiment's folder, and passes requests on.
 * Private to this folder. */
#pragma once

#include "outpost/sagemaker/line.h"

typedef struct Mirror Mirror;

/* For a folder that is as S3 has it. The arguments must outlive the mirror. */
Mirror *mirror_new(Line *line, const char *folder, const char *job);
void mirror_free(Mirror *mirror);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mirror, mirror_free)

/* `reason` may be NULL. */
void mirror_note_end(Mirror *mirror, int status, const char *reason);
/* Sends what has changed. */
bool mirror_update(Mirror *mirror, GError **error);
