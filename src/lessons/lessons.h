/* `--from`: the results of an earlier experiment, or of a CSV file, carried over into a space. */
#pragma once

#include "search/searcher.h"
#include "trial/standings.h"

/* An array of Lesson; empty when the spec names no earlier experiment. Fails if none of that one's
 * results can be used. Says on standard error how much of a file it leaves out. */
GPtrArray *lessons_gather(const Spec *spec, GError **error);

/* Adds the lesson that is to be tried first, if any, to the spec's first points. Call it once,
 * before a searcher is made. */
void lessons_put_best_first(const GPtrArray *lessons, Spec *spec);
void lessons_teach(const GPtrArray *lessons, Searcher *searcher);
