/* The script's own configuration file, of which each trial gets a copy. Private to spec/. */
#pragma once

#include "spec/node.h"
#include "spec/spec.h"

typedef struct Config Config;

/* The key `config`. It puts the file's text in the document, so that it is stored with it. */
bool config_read(Spec *spec, const Node *node, GError **error);
/* Once the parameters have their styles: finds the place of each in the file. */
bool config_place_params(Spec *spec, GError **error);
void config_free(Config *config);

/* As the user gave it. */
const char *config_path(const Config *config);
/* Without its folders. */
const char *config_name(const Config *config);
bool config_is_json(const Config *config);
/* A trial's copy. The caller frees it. */
char *config_render(const Spec *spec, const double *point);
