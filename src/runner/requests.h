/* What a running tuner can be asked. A request is an object whose "do" is one of:
 *
 *     capacity                         as in docs/api.md, less "is_live", "trouble" and "cost"
 *     gpus         "gpus", or none     {"gpus": as requests_describe_gpus}
 *     drain        "gpus", "now"       the same
 *     add          "gpus"              the same
 *     set          "settings": {flag: value}       {"parallel", "reason"}
 *     stop         "trial", or none for the run    {}
 *     rerun        "trial", or none for all that failed    {"trials": their ids}
 *     queue        "params": {name: value}         {"trial"}
 */
#pragma once

#include "core/core.h"

#include <jansson.h>

/* A ControlHandler whose `data` is a Runner. */
json_t *requests_handle(void *data, const json_t *request, guint64 *ticket, GError **error);

/* An array with an object for each of `which`, as docs/commands.md describes. `core` is NULL when
 * no run is meant. */
json_t *requests_describe_gpus(const Offer *offer, const Core *core, GpuSet which);
