/* What libbesom.so exports: the searchers, for python/besom/_search.py. The two are shipped
 * together, so this is no stable interface.
 *
 * Any thread may call. Arguments that make no sense are refused, and never asserted on.
 * Points are as in spec/space.h, and scores as in search/searcher.h. */
#pragma once

#include <stdbool.h>

typedef struct BesomSearch BesomSearch;

/* `experiment` is the text of an experiment file, which needs no command and no budget. NULL if it
 * has a mistake; then `message`, of `size` bytes, says which. */
BesomSearch *besom_search_new(const char *experiment, char *message, unsigned size);
void besom_search_free(BesomSearch *search);

/* {"seed": 7, "objectives": ["loss"], "parameters": [{"name": "lr", "type": "float",
 * "conditional": false}, ...]}. The type is "float", "int" or "choice", which has "choices". The
 * search owns the text. */
const char *besom_search_describe(const BesomSearch *search);
/* Why the last call that was refused was. The search owns the text, until the next refusal. */
const char *besom_search_refusal(const BesomSearch *search);

/* Fills `point`, and returns the number of its trial; or 0 when the space is used up. */
unsigned besom_search_ask(BesomSearch *search, double *point);
/* Once for each trial. It failed if `scores` is NULL, or if one of them is not finite. */
bool besom_search_tell(BesomSearch *search, unsigned trial, const double *scores);

/* These start a trial at `point`, and return its number, or 0 to refuse. The first takes it as if
 * it had been suggested, and any value may be NAN. The second takes it as the user's choice: it
 * needs a value for each active parameter that varies, and is settled in place. */
unsigned besom_search_recall(BesomSearch *search, const double *point);
unsigned besom_search_add(BesomSearch *search, double *point);

/* An earlier result, before any trial. Ranges' values may lie anywhere, and any may be NAN. */
bool besom_search_teach(BesomSearch *search, const double *point, const double *scores);
