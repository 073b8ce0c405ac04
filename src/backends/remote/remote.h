/* Runs trials as an engine's jobs. All that concerns the engine happens in the experiment's broker,
 * a keeper process that cancels the jobs when the tuner is gone, however it went. */
#pragma once

#include "backends/backend.h"

/* In an experiment's folder for as long as the engine may have something of it. */
#define REMOTE_MARK_NAME "has-jobs"
/* Also there: what a broker has to say once its tuner no longer listens, a line at a time. */
#define REMOTE_LAST_WORDS_NAME "last-words"
#define REMOTE_BROKER_ROLE "broker"

Backend *remote_backend_new(const BackendSetup *setup);

/* The main function of a broker: besom itself, run under KEEPER_NAME. */
int remote_broker_main(const char *folder, const char *uid);
/* What a broker does when its tuner dies, for an experiment that has neither. Counts the jobs. */
bool remote_clean(const Spec *spec, const char *folder, const char *uid, guint *n_jobs,
                  GError **error);
