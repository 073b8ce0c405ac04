/* The searchers as a shared library, for bench/search/ours.py. */
#include "search/searcher.h"

Spec *bench_spec_load(const char *text, char **message);

/* Spares Python the layouts of SpecSource and GError. */
Spec *bench_spec_load(const char *text, char **message)
{
    g_autoptr(GError) error = NULL;
    Spec *spec = spec_load(&(SpecSource){.path = "task", .text = text}, &error);
    if (!spec)
        *message = g_strdup(error->message);
    return spec;
}
