/* What a running tuner can be asked, in a form that can be checked with no tuner at hand. A
 * request is an object whose "do" is one of these, each with its fields and its reply:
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

#include "spec/spec.h"

#include <jansson.h>

typedef enum {
    REQUEST_CAPACITY,
    REQUEST_GPUS,
    REQUEST_ADD,
    REQUEST_DRAIN,
    REQUEST_SET,
    REQUEST_STOP,
    REQUEST_RERUN,
    REQUEST_QUEUE,
    REQUEST_UNKNOWN,
} RequestKind;

RequestKind request_kind(const json_t *request);

/* Refuses a kind or a field that is unknown, a field of the wrong type, a missing one, and a
 * setting that cannot change during a run. */
bool request_check(const json_t *request, GError **error);

/* SpecSettings, each value as it would be typed: the "settings" of a checked request, under the
 * names of their flags, or its "params". */
GArray *request_settings(const json_t *request);
GArray *request_params(const json_t *request);
