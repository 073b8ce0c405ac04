/* Creates the tuner's job. Private to this folder. Its Away keeps these as its own:
 *
 *     number, region  of the job
 *     sent, is_made   when it was asked for, and whether it is known to exist
 *     rate            dollars a second for its instance; 0 if that is not known
 *     earlier         dollars for the instances of earlier tuners
 *     cost, store, capacity   as in the latest news */
#pragma once

#include "outpost/sagemaker/line.h"

/* As in kind.h. */
char *start_check(const Spec *spec, GError **error);
bool start_job(const Experiment *experiment, const Away *earlier, Away *next, GError **error);

/* Fails if the job after `earlier`'s (or NULL) exists. */
bool start_check_none_later(Line *line, const Experiment *experiment, const Away *earlier,
                            GError **error);
