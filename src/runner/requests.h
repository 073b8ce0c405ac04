/* A running tuner's answers to requests. */
#pragma once

#include "core/core.h"

#include <jansson.h>

/* A ControlHandler whose `data` is a Runner. A change is answered only once it is stored. */
json_t *requests_handle(void *data, const json_t *request, guint64 *ticket, GError **error);

/* An array with an object for each of `which`, as docs/commands.md describes. `core` is NULL when
 * no run is meant. */
json_t *requests_describe_gpus(const Offer *offer, const Core *core, GpuSet which);
