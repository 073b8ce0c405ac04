#include "metrics/names.h"

#include "metrics/vocabulary.h"

#include <string.h>

enum { PARTIAL_RESERVE = 256 };

void names_init(Names *names, const MetricWanted *wanted, guint n_wanted, const char *counter)
{
    *names = (Names){wanted, n_wanted, counter, g_ptr_array_new_with_free_func(g_free),
                     g_hash_table_new(g_str_hash, g_str_equal)};
}

void names_clear(Names *names)
{
    g_hash_table_unref(names->by_text);
    g_ptr_array_unref(names->list);
}

void names_reset(Names *names)
{
    g_hash_table_remove_all(names->by_text);
    g_ptr_array_set_size(names->list, 0);
}

Fit name_fit(const char *text, const char *wanted)
{
    if (!g_str_has_suffix(text, wanted))
        return FIT_NONE;
    Span extra = {text, text + strlen(text) - strlen(wanted)};
    if (extra.end == text)
        return FIT_EXACT;
    if (extra.end[-1] != ' ')
        return FIT_NONE;
    if (words_include(extra, WORD_REMARK))
        return FIT_REMARK;
    const char *fold = strcasestr(text, "fold");
    bool numbered = fold && fold < extra.end && is_digit(fold[4 + strspn(fold + 4, " _-")]);
    return numbered ? FIT_FOLD : FIT_PART;
}

Name *names_enter(Names *names, const char *text, guint scope_bytes)
{
    Name *name = g_hash_table_lookup(names->by_text, text);
    if (name)
        return name;
    Fit fit = FIT_NONE;
    for (guint i = 0; i < names->n_wanted; i++) {
        Fit own = name_fit(text, names->wanted[i].name);
        fit = MAX(fit, own);
    }
    if (fit != FIT_EXACT && names->list->len >= NAMES_MAX + (fit ? PARTIAL_RESERVE : 0))
        return NULL;
    size_t size = strlen(text) + 1;
    name = g_malloc(sizeof *name + size);
    *name = (Name){.wanted = fit != FIT_NONE, .scope_bytes = scope_bytes};
    memcpy(name->text, text, size);
    g_ptr_array_add(names->list, name);
    g_hash_table_insert(names->by_text, name->text, name);
    return name;
}

const char *names_shortest(const Names *names, const Name *name)
{
    const char *bare = name->text + name->scope_bytes;
    for (guint i = 0; name->scope_bytes > 0 && i < names->list->len; i++) {
        const Name *other = names->list->pdata[i];
        if (other != name && name_fit(other->text, bare))
            return name->text;
    }
    return bare;
}
