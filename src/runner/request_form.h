/* The form of the requests in requests.h, which can be checked with no tuner at hand. */
#pragma once

#include "spec/spec.h"

#include <jansson.h>

/* Refuses a kind or a field that is unknown, a field of the wrong type, and a missing one. */
bool request_check(const json_t *request, GError **error);

/* The "settings" or "params" of a checked request as SpecSettings, each value as it would be typed.
 */
GArray *request_settings(const json_t *object);
