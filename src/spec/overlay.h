/* Lays the command line over an experiment file's tree. Private to spec/. */
#pragma once

#include "spec/keys.h"

/* The command and --use, which decide what files are used. */
bool overlay_script(Node *root, const SpecSource *source, GError **error);
/* The other flags, which may build on what those files hold. */
bool overlay_flags(Node *root, const SpecSource *source, GError **error);

/* A Key's `lay`, for flags that do more than replace a value. */
bool overlay_param(Node *root, const Key *key, const Node *value, GError **error);
bool overlay_default(Node *root, const Key *key, const Node *value, GError **error);
bool overlay_objective(Node *root, const Key *key, const Node *value, GError **error);
bool overlay_pattern(Node *root, const Key *key, const Node *value, GError **error);
