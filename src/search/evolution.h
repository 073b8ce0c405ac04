/* What CMA-ES believes about a space after some generations. Private to search/. */
#pragma once

#include "search/history.h"

typedef struct Evolution Evolution;

/* Whether the space has a parameter whose values are in order, which an evolution needs. */
bool evolution_suits(const Space *space);
/* Starts round the best of `ranked`: finished samples, best first, of which there may be none. */
Evolution *evolution_new(const Spec *spec, const Sample *const *ranked, guint count);
Evolution *evolution_copy(const Evolution *evolution);
void evolution_free(Evolution *evolution);

/* How many trials the next generation has. */
guint evolution_population(const Evolution *evolution);
/* Learns from a generation: two or more finished samples, best first. Anyone may have chosen them,
 * but it learns most from its own proposals. */
void evolution_advance(Evolution *evolution, History *history, const Sample *const *ranked,
                       guint count);
/* Fills `point` with a lawful one, if it finds one. */
bool evolution_propose(const Evolution *evolution, History *history, guint trial, double *point);
