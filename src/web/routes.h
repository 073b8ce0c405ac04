/* The API's routes, as docs/api.md describes them. Each handler runs on a thread of its lane, and
 * writes the exchange's reply or sets its error. */
#pragma once

#include "store/reader.h"
#include "web/crew.h"
#include "web/exchange.h"

/* `experiment` is NULL when the path names none. */
typedef void Handler(Exchange *exchange, const Experiment *experiment);

typedef struct Route {
    enum evhttp_cmd_type method;
    Lane lane;
    const char *path; /* below the experiment's, with # for a trial's id */
    Handler *handle;
    const char *query[5]; /* the keys that it takes */
} Route;

Handler route_experiments, route_experiment, route_trials, route_trial, route_curves, route_best,
    route_importance, route_changes, route_log, route_capacity, route_command;

/* The trial in the path; else NULL, and the error is set. */
TrialRecord *route_find_trial(Exchange *exchange, const Experiment *experiment);
