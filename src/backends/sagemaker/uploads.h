/* What all of a tuner's jobs fetch from S3, the code and the values of `env`; and the removal of
 * all that any tuner of the experiment has uploaded. */
#pragma once

#include "backends/sagemaker/sagemaker.h"

/* Within the experiment's place in S3. */
#define UPLOADS_FOLDER "uploads/"

typedef struct Uploads Uploads;

/* It blocks while the code is packed. `setup` may lack `jobs`. */
Uploads *uploads_new(const EngineSetup *setup, Aws *aws, GError **error);
void uploads_free(Uploads *uploads);

/* Of their folder; NULL when there are none. */
const char *uploads_uri(const Uploads *uploads);
bool uploads_are_sent(const Uploads *uploads);

/* One of these at a time. Each ends with the first reply that is not AWS_OK, or else the last. */
void uploads_send(Uploads *uploads, AwsDone *done, void *data);
void uploads_remove(Uploads *uploads, AwsDone *done, void *data);
/* Removes one object now, so that few are left for the end. */
void uploads_discard(Uploads *uploads, const char *uri);

/* Lines for a shell that export the variables of `env`; or NULL. They are secret. */
GBytes *uploads_env_script(const Spec *spec);
