/* The keys `wandb` and `tensorboard`, and the Python of hooks/ that they put in a trial. */
#pragma once

#include "spec/render.h"

#define HOOKS_FOLDER ".besom-python" /* within the trial's */
/* Where the hooks list the processes that write event files. */
#define HOOKS_WRITERS_PATH HOOKS_FOLDER "/writers"

/* Whether `tensorboard` names a folder that other trials write in too. */
bool hooks_share_events_folder(const Spec *spec);

/* The point as the YAML that wandb itself reads from WANDB_SWEEP_PARAM_PATH, for a command that is
 * run by hand and so without the hooks. The caller frees it. */
char *hooks_wandb_parameters(const Spec *spec, const double *point);

/* The rest is private to spec/. */
struct Node;
bool hooks_read_wandb(Spec *spec, const struct Node *node, GError **error);
bool hooks_read_tensorboard(Spec *spec, const struct Node *node, GError **error);
/* Once all keys are read: refuses what they cannot work with. */
bool hooks_check(const Spec *spec, GError **error);

/* As for render_files and render_variables. */
void hooks_add_files(GPtrArray *files, const Spec *spec, const double *point);
void hooks_add_variables(GPtrArray *variables, const Spec *spec, const TrialPlace *place);
/* Takes the command's words, and returns ones that have the hooks on Python's path. */
char **hooks_adapt_command(char **words, const Spec *spec, const TrialPlace *place);
