/* What SageMaker's training toolkit gives a script, for `pass: sagemaker`. Private to spec/. */
#pragma once

#include "spec/keys.h"
#include "spec/render.h"

/* The key `channels`, and its flag. */
bool script_mode_read_channels(Spec *spec, const Node *node, GError **error);
bool script_mode_lay_channel(Node *root, const Key *key, const Node *value, GError **error);
bool script_mode_fits_backend(const Spec *spec, GError **error);
/* For any spec, once its `pass` is known. */
bool script_mode_settle(Spec *spec, bool is_stored, GError **error);

/* As render_files and render_variables. */
void script_mode_add_files(GPtrArray *files, const Spec *spec, const double *point,
                           const TrialPlace *place);
void script_mode_add_variables(GPtrArray *variables, const Spec *spec, const double *point,
                               const TrialPlace *place);
