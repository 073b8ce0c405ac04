#include "spec/preload.h"

#include "spec/value.h"

#include <string.h>

/* Python's options that take no value and leave it running the script as usual. */
#define SWITCHES "[bBdEIOPqRsSuv]"

static bool matches(const char *word, const char *pattern)
{
    return word && g_regex_match_simple(pattern, word, G_REGEX_RAW | G_REGEX_DOTALL, 0);
}

static void add_all(GStrvBuilder *builder, char *const *from, char *const *to)
{
    for (; *from && from != to; from++)
        g_strv_builder_add(builder, *from);
}

static char *const *skip_options(char *const *word)
{
    for (;; word++) {
        if (matches(*word, "^-" SWITCHES "*[WX]\\z") && word[1])
            word++;
        else if (!matches(*word, "^-(?:" SWITCHES "+\\z|" SWITCHES "*[WX].)"))
            return word;
    }
}

const char *python_command_split(char *const *words, PythonCommand *parts)
{
    *parts = (PythonCommand){0};
    g_autoptr(GStrvBuilder) assignments = g_strv_builder_new();
    g_autoptr(GStrvBuilder) interpreter = g_strv_builder_new();
    g_autoptr(GStrvBuilder) target = g_strv_builder_new();
    char *const *word = words;
    while (matches(*word, "(?:^|/)env\\z"))
        for (word++; matches(*word, "^[^-=][^=]*="); word++)
            g_strv_builder_add(assignments, *word);
    if (!matches(*word, "(?:^|/)python[\\d.]*\\z"))
        return *word ? *word : *words;
    word = skip_options(word + 1);
    add_all(interpreter, words, word);

    if (matches(*word, "^-" SWITCHES "*[cm]")) { /* also as in -um pkg, and -mpkg */
        const char *letter = strpbrk(*word, "cm");
        g_autofree char *switches = g_strndup(*word, letter - *word);
        if (switches[1])
            g_strv_builder_add(interpreter, switches);
        g_strv_builder_add(target, *letter == 'm' ? "-m" : "-c");
        if (letter[1])
            g_strv_builder_add(target, letter + 1);
        else if (!word[1])
            return *word;
        word++;
    } else if (*word && **word != '-') {
        g_strv_builder_add(target, "--");
    } else {
        return *word ? *word : word[-1];
    }
    add_all(target, word, NULL);
    *parts = (PythonCommand){g_strv_builder_end(assignments), g_strv_builder_end(interpreter),
                             g_strv_builder_end(target)};
    return NULL;
}

void python_command_clear(PythonCommand *parts)
{
    g_strfreev(parts->assignments);
    g_strfreev(parts->interpreter);
    g_strfreev(parts->target);
}

static bool add_modules(GStrvBuilder *modules, const Node *node, GError **error)
{
    static const char expected[] = "names of Python modules, as `import` takes them: torch,sklearn";
    if (!node->text || !*node->text)
        return fail_expected(error, node, expected);
    g_auto(GStrv) names = g_strsplit(node->text, ",", -1);
    for (char **name = names; *name; name++) {
        if (!g_regex_match_simple("^(?!\\d)\\w+(?:\\.\\w+)*\\z", g_strstrip(*name), 0, 0))
            return fail_expected(error, node, expected);
        g_strv_builder_add(modules, *name);
    }
    return true;
}

bool preload_read(Spec *spec, const Node *node, GError **error)
{
    g_autoptr(GStrvBuilder) modules = g_strv_builder_new();
    bool is_list = node->kind == NODE_LIST;
    guint count = is_list ? node_count(node) : 1;
    for (guint i = 0; i < count; i++)
        if (!add_modules(modules, is_list ? node_at(node, i) : node, error))
            return false;
    spec->preload = count > 0 ? g_strv_builder_end(modules) : NULL;
    return true;
}

bool preload_check(const Spec *spec, GError **error)
{
    if (!spec->preload)
        return true;
    const Node *node = node_get(spec->document, "preload");
    if (spec->reuses)
        return fail_at(error, node,
                       "with reuse a worker imports only once already; leave out one of the two");
    if (spec_is_remote(spec))
        return fail_at(error, node,
                       "trials are forked on this machine, so they cannot run on %s; leave this "
                       "out",
                       backend_kind_name(spec->backend.kind));
    if (spec->backend.image)
        return fail_at(error, node,
                       "a trial cannot be forked into a container of its own; leave this out, or "
                       "the image, or use reuse");
    g_auto(PythonCommand) parts;
    const char *obstacle = python_command_split(spec->command, &parts);
    return !obstacle ||
           fail_at(
               error, node,
               "besom has to start Python itself, and cannot with '%.60s' in the command; write "
               "it as `[env NAME=VALUE] python [-u] SCRIPT` or `python -m MODULE`, or leave "
               "this out",
               obstacle);
}
