/* What all of a run's pods need: the values of `env`, and the code in parts. Each is a Secret that
 * bears the experiment's label. */
#pragma once

#include "backends/kubernetes/api.h"

#define EXPERIMENT_LABEL "besom/experiment"

typedef struct Supplies Supplies;

/* Ends an upload or a removal, with the reply that failed or else the last. */
typedef void SuppliesDone(void *data, const ApiReply *reply);

/* Packs the code, unless the setup only cleans. */
Supplies *supplies_new(const EngineSetup *setup, Api *api, GError **error);
void supplies_free(Supplies *supplies);

/* The Secret with the variables; or NULL. */
const char *supplies_env_name(const Supplies *supplies);
/* The Secrets with the code, as the sources of a projected volume; or NULL. Their files, joined in
 * the order of their names, are a .tar.gz. */
json_t *supplies_code_sources(const Supplies *supplies);

bool supplies_are_there(const Supplies *supplies);
/* Goes on from where it last failed. Harmless while it is under way. */
void supplies_upload(Supplies *supplies, SuppliesDone *done, void *data);
/* Also those of the experiment's earlier tuners. */
void supplies_remove(Supplies *supplies, SuppliesDone *done, void *data);
