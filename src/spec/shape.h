/* What a value may look like, for `besom schema` and the shells' completion. Private to spec/. */
#pragma once

#include <glib.h>

/* It has one of `form`, `words` and `most`. */
typedef struct {
    const char *form;         /* one of the definitions in shapes.yaml */
    const char *const *words; /* one of these keywords; the last is NULL */
    guint least, most;        /* a whole number */
    const char *about;        /* what it is for; a key with a flag may leave that to its help */
} Shape;

/* A key of an inner map. A table of them ends with a NULL name. */
typedef struct {
    const char *name;
    Shape shape;
} Member;
