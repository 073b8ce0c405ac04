/* What a script expects beside its parameters: more arguments, variables and files. Private to
 * spec/; render_files and render_variables are here too. */
#pragma once

#include "spec/node.h"
#include "spec/render.h"

/* The key `pass`. */
bool convention_read(Spec *spec, const Node *node, GError **error);
/* Once all keys are read: gives each parameter its style, and refuses what cannot work. */
bool convention_settle(Spec *spec, bool is_stored, GError **error);
/* As spec_caution. */
char *convention_caution(const Spec *spec);

/* The words that are appended to the command, or that stand for {args}. */
void convention_add_arguments(GStrvBuilder *words, const Spec *spec, const double *point,
                              const TrialPlace *place);
/* Of the file that {config} stands for, within the trial's folder. */
const char *convention_config_name(const Spec *spec);
