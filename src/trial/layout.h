/* Where things lie in an experiment's folder. */
#pragma once

#include <glib.h>

/* In an experiment's folder. It holds the time of creation, which is so known without the store. */
#define CREATED_NAME "created"
/* NAN when the folder is no experiment. */
double folder_created_unix_s(const char *folder);

#define TRIALS_NAME "trials"
/* Within an experiment's folder. The caller frees it. */
char *trial_folder_path(const char *folder, guint trial);
/* Within a trial's folder. The caller frees each. */
char *trial_log_path(const char *trial_folder);
char *trial_checkpoint_path(const char *trial_folder);
