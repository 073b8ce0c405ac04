/* The one process on a cluster's head that launches and removes its workers. */
#pragma once

#include "fleet/head.h"

#include <jansson.h>

/* Runs until it has stopped the idle head, or gets SIGTERM, which leaves the workers to the next.
 * It fails at once when another runs. It tells what it does on standard error. */
bool scaler_run(const char *folder, GError **error);

/* On the head; it blocks. Takes over `request`, which is one of
 *   {"do": "status"}
 *   {"do": "scale", "workers": N, "type": NAME or null}   keeps at least so many, until the next
 *   {"do": "halt"}                                        launches no more, and exits
 * Each is answered by
 *   {"machines": [{"id", "type", "zone", "ip", "state", "age", "idle", "price_per_hour"}],
 *    "experiments": [{"name", "running", "waiting"}], "asked": N, "is_ray_up": BOOL,
 *    "troubles": [TEXT], "price_per_hour": N or null, "head_stops_in": SECONDS or null}
 * where a state is "ordered", "booting", "busy", "idle" or "going". */
json_t *scaler_ask(const char *folder, json_t *request, GError **error);
