/* Shorthand for the spaces of these tests. */
#pragma once

#include "search/searcher.h"
#include "spec/conditions.h"
#include "spec/needs.h"

#include <math.h>

#define PARAM(...) ((Param){.default_value = NAN, __VA_ARGS__})
#define FLOATS(from, to, ...) PARAM(.kind = PARAM_FLOAT, .low = (from), .high = (to), __VA_ARGS__)
#define INTS(from, to, ...)                                                                        \
    PARAM(.kind = PARAM_INT, .low = (from), .high = (to), .step = 1, __VA_ARGS__)
#define CHOICES(n, ...) PARAM(.kind = PARAM_CHOICE, .n_choices = (n), __VA_ARGS__)
#define SWITCH PARAM(.kind = PARAM_SWITCH, .n_choices = 2)
#define CONSTANT PARAM(.kind = PARAM_CONSTANT, .n_choices = 1)

#define SPACE(...) ((Space){(Param[]){__VA_ARGS__}, G_N_ELEMENTS(((Param[]){__VA_ARGS__})), NULL})

/* A space with rules. `parameters` and `rules` are the insides of YAML mappings. */
static inline Spec *spec_with_rules(SearchKind kind, const char *parameters, const char *rules)
{
    g_autofree char *text =
        g_strdup_printf("{command: [train], minimize: loss, seed: 1, budget: {trials: 1}, "
                        "parameters: {%s}, %s}",
                        parameters, rules);
    g_autoptr(GError) error = NULL;
    Spec *spec = spec_load(&(SpecSource){.path = "test.yaml", .text = text}, &error);
    g_assert_no_error(error);
    spec->search = kind;
    return spec;
}

static inline Spec spec_of(SearchKind kind, Space space, guint64 seed)
{
    static Spec *plain; /* lends its empty set of rules */
    if (!plain)
        plain = spec_with_rules(kind, "", "");
    return (Spec){
        .search = kind, .space = space, .seed = seed, .n_objectives = 1, .rules = plain->rules};
}

static inline bool fits_8_cpus(const double *point, void *spec)
{
    Needs needs;
    return needs_at(spec, point, &needs, NULL) &&
           needs.bundles[0].pools[POOL_CPUS] <= 8 * AMOUNT_WHOLE;
}

/* Only a spec that was loaded has needs to filter by. */
static inline Searcher *searcher_of(const Spec *spec)
{
    Searcher *searcher = searcher_new(spec);
    if (spec->document)
        searcher_set_filter(searcher, fits_8_cpus, (void *)spec);
    return searcher;
}
