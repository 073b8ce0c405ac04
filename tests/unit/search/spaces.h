/* Shorthand for the spaces of these tests. */
#pragma once

#include "search/searcher.h"

#include <math.h>

#define PARAM(...) ((Param){.default_value = NAN, __VA_ARGS__})
#define FLOATS(from, to, ...) PARAM(.kind = PARAM_FLOAT, .low = (from), .high = (to), __VA_ARGS__)
#define INTS(from, to, ...)                                                                        \
    PARAM(.kind = PARAM_INT, .low = (from), .high = (to), .step = 1, __VA_ARGS__)
#define CHOICES(n, ...) PARAM(.kind = PARAM_CHOICE, .n_choices = (n), __VA_ARGS__)
#define SWITCH PARAM(.kind = PARAM_SWITCH, .n_choices = 2)
#define CONSTANT PARAM(.kind = PARAM_CONSTANT, .n_choices = 1)

#define SPACE(...) ((Space){(Param[]){__VA_ARGS__}, G_N_ELEMENTS(((Param[]){__VA_ARGS__}))})

static inline Spec spec_of(SearchKind kind, Space space, guint64 seed)
{
    return (Spec){.search = kind, .space = space, .seed = seed, .n_objectives = 1};
}
