/* Finds the named values of one stream's frames, and the moment that each frame reports on. */
#pragma once

#include "metrics/curve.h"
#include "metrics/frames.h"
#include "metrics/names.h"

typedef struct Scanner Scanner;

typedef struct {
    const Name *name;
    double value;
    bool loose;    /* printed with no separator */
    bool is_exact; /* see exact.h */
} Sighting;

/* What a frame says. It lasts until the next is read. */
typedef struct {
    Moment moment;
    const Sighting *sightings; /* of the names that are wanted */
    guint n_sightings;
} Reading;

/* Every value that it finds is noted in `names`, which must outlive it. */
Scanner *scanner_new(Names *names);
void scanner_free(Scanner *scanner);
/* Needed whenever its names are reset. */
void scanner_reset(Scanner *scanner);

/* A frame without values is searched only for an epoch, unless `thorough`. */
Reading scanner_read(Scanner *scanner, const Frame *frame, bool thorough);
