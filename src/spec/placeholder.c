#include "spec/placeholder.h"

#include <string.h>

const char *const placeholder_builtins[] = {"trial",  "trial_dir",   "checkpoint_dir", "seed",
                                            "config", "params_json", "args",           NULL};

/* Hydra's names use + / and @. */
size_t placeholder_name_length(const char *text)
{
    const char *at = text;
    for (; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        bool may_start = g_unichar_isalpha(letter) || *at == '_' || *at == '+';
        bool may_follow = g_ascii_isdigit(*at) || g_unichar_ismark(letter) || strchr("-./@", *at);
        if (!may_start && !(may_follow && at > text))
            break;
    }
    return at - text;
}

static bool is_named(const Placeholder *found, const char *name)
{
    size_t length = found->end - found->start - 2;
    return strncmp(name, found->start + 1, length) == 0 && name[length] == '\0';
}

bool placeholder_next(const Space *space, const char *word, Placeholder *found)
{
    for (const char *at = found->end ? found->end : word; (at = strchr(at, '{')); at++) {
        size_t length = placeholder_name_length(at + 1);
        if (length == 0 || at[length + 1] != '}' || (at > word && at[-1] == '$'))
            continue;
        *found = (Placeholder){.start = at, .end = at + length + 2};
        for (guint i = 0; i < space->n_params && !found->param; i++)
            if (is_named(found, space->params[i].name))
                found->param = &space->params[i];
        while (found->builtin < BUILTIN_NONE &&
               !is_named(found, placeholder_builtins[found->builtin]))
            found->builtin++;
        if (found->param || (found->builtin == BUILTIN_ARGS && (at > word || *found->end)))
            found->builtin = BUILTIN_NONE;
        return true;
    }
    return false;
}

bool placeholder_is_used(const Spec *spec, Builtin builtin)
{
    for (char **word = spec->command; *word; word++)
        for (Placeholder found = {0}; placeholder_next(&spec->space, *word, &found);)
            if (found.builtin == builtin)
                return true;
    return false;
}
