/* The reader of experiment files, for YAML that belongs to other programs. */
#pragma once

#include "base/error.h"

/* `path` only names `text` in messages. The caller frees the result. */
char *yaml_as_json(const char *path, const char *text, GError **error);
