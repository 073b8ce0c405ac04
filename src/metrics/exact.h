/* The lines in which a script speaks to besom itself, and which are read with no guessing:
 *
 *     [besom] {"epoch": 3, "loss": 0.25, "norm": "inf"}
 *     [besom] failed: "ValueError: no such layer"
 */
#pragma once

#include "metrics/scanner.h"

typedef struct {
    Names *names;
    GArray *sightings;
    double named;  /* the last value of the counter that the user chose */
    char *failure; /* or NULL */
} Exact;

/* `names` must outlive it. */
void exact_init(Exact *exact, Names *names);
void exact_clear(Exact *exact);
void exact_reset(Exact *exact);

/* False, with nothing changed, for any other frame. */
bool exact_read(Exact *exact, const Frame *frame, Reading *reading);
