/* The searchers as a shared library, for bench/search/ours.py. libbesom.so will not do: it has no
 * stopping rules, and takes one result a trial where those revise theirs. */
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
