/* The pod that is sent for an attempt: the user's `pod`, with besom's container merged into its
 * first. */
#pragma once

#include "backends/kubernetes/supplies.h"

/* What all the run's pods have in common. */
json_t *template_new(const EngineSetup *setup, const Supplies *supplies, GError **error);
const char *template_container_name(const json_t *template);
json_t *template_fill(const json_t *template, const EngineSetup *setup, const Job *job);
