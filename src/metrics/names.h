/* The names that an attempt has printed, each with its last value, in order of first sight. */
#pragma once

#include "metrics/reader.h"

enum { NAMES_MAX = 256 }; /* past this, only names that fit a wanted one are taken in */

/* For `loss`: `val_loss`, `best loss`, `fold 1 loss`, `val loss` and `loss` itself. */
typedef enum { FIT_NONE, FIT_REMARK, FIT_FOLD, FIT_PART, FIT_EXACT } Fit;

typedef struct {
    double value;
    bool wanted;       /* it fits some wanted name */
    guint scope_bytes; /* how much of the text comes from earlier in the line */
    char text[];
} Name;

typedef struct {
    const MetricWanted *wanted;
    guint n_wanted;
    const char *counter; /* the one that the user named; or NULL */
    GPtrArray *list;
    GHashTable *by_text;
} Names;

/* `wanted` and `counter` must outlive it. */
void names_init(Names *names, const MetricWanted *wanted, guint n_wanted, const char *counter);
void names_clear(Names *names);
void names_reset(Names *names);

/* The entry for `text`, which lasts until the next reset; NULL when there is no room. */
Name *names_enter(Names *names, const char *text, guint scope_bytes);

/* Its text, without the scope unless that tells it from another. */
const char *names_shortest(const Names *names, const Name *name);

Fit name_fit(const char *text, const char *wanted);
