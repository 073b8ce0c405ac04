#include "spec/command.h"

#include "base/text.h"
#include "spec/placeholder.h"
#include "spec/shell.h"
#include "spec/value.h"

#include <string.h>

enum { WORDS_MAX = 10000, PLACEHOLDERS_MAX = 1024 };

/* A new line that goes on with an option is plainly more of the same command. */
static bool starts_another_command(const char *at)
{
    return *at == '\n' && !strchr("-#\n", at[1 + strspn(at + 1, " \t")]);
}

/* $HOME, $(pwd) and `pwd`, but not ${name}, which is Hydra's too. */
static bool starts_expansion(const char *at)
{
    return *at == '`' || (*at == '$' && (at[1] == '(' || g_ascii_isupper(at[1])));
}

static bool starts_home(const char *line, const char *at)
{
    return g_str_has_prefix(at, "~/") && (at == line || g_ascii_isspace(at[-1]));
}

/* YAML joins lines with a space unless they are under `|`, and an editor may leave one at the end.
 */
static bool is_broken_continuation(const char *line, const char *at)
{
    return g_str_has_prefix(at, "\\ ") && at > line && g_ascii_isspace(at[-1]);
}

/* The first character that only a shell could act on, or NULL. What is in double quotes is left to
 * the command's own shell, if it has one. */
static const char *find_operator(const char *line, bool has_shell)
{
    char quote = 0;
    for (const char *at = line; *at; at++) {
        if (quote
                ? quote == '"' && !has_shell && starts_expansion(at)
                : starts_expansion(at) || starts_home(line, at) || is_broken_continuation(line, at))
            return at;
        if (*at == '\\' && quote != '\'' && at[1])
            at++;
        else if (quote)
            quote = *at == quote ? 0 : quote;
        else if (*at == '\'' || *at == '"')
            quote = *at;
        else if (*at == '#' && (at == line || g_ascii_isspace(at[-1])))
            at += strcspn(at, "\n") - 1;
        else if (strchr("|&;<>", *at) || starts_another_command(at))
            return at;
    }
    return NULL;
}

static bool split_line(Spec *spec, const Node *node, GError **error)
{
    g_autofree char *line = g_strstrip(g_strdup(node->text));
    g_autoptr(GError) cause = NULL;
    if (!g_shell_parse_argv(line, NULL, &spec->command, &cause))
        return cause->code == G_SHELL_ERROR_BAD_QUOTING
                   ? fail_at(error, node, "the command ends inside a quote or after a \\; close it")
                   : fail_expected(error, node, "a command such as 'python train.py'");
    const char *found = find_operator(line, shell_find_script(spec->command));
    if (found && *found == '\\')
        return fail_at(error, node,
                       "a \\ in the command has a space after it, so it joins no lines; remove "
                       "each such \\, which YAML does not need");
    if (found && (starts_expansion(found) || *found == '~'))
        return fail_at(error, node,
                       "no shell runs the command, so '%.*s' would not be expanded; write it out, "
                       "or put it in single quotes to pass it as it is",
                       (int)MIN(strcspn(found, " \t\n\""), 60), found);
    if (found)
        return fail_at(error, node,
                       "no shell runs the command, so its '%.*s' would not work; quote that, or "
                       "write sh -c '...' with a {name} for each parameter",
                       (int)MAX(strspn(found, "|&<>"), 1), found);
    return true;
}

static bool copy_words(Spec *spec, const Node *list, GError **error)
{
    guint count = node_count(list);
    if (list->kind != NODE_LIST || count == 0)
        return fail_at(error, list, "the command must be a line of text, or a list of its words");
    spec->command = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++) {
        const Node *word = node_at(list, i);
        if (word->kind != NODE_SCALAR || node_is_blank(word))
            return fail_at(error, word,
                           "YAML does not read this word as text; put it in quotes, like '{lr}'");
        spec->command[i] = g_strdup(word->text);
    }
    return true;
}

static bool check_program(const char *program, const Node *node, GError **error)
{
    size_t length = strspn(program, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    if (length > 0 && program[length] == '=')
        return fail_at(error, node,
                       "no shell runs the command, so it cannot start by setting a variable; "
                       "write: env %.60s ...",
                       program);
    if (!*program || *program == '-')
        return fail_at(error, node, "the command starts with '%.60s'; start it with a program",
                       program);
    return true;
}

/* Whether the braces belong to a program that is written in the word. */
static bool is_code(const char *word, const Placeholder *found, const char *name)
{
    static const char *const awk[] = {"print", "printf", "next", "exit", "getline", NULL};
    static const char python[] = "\\b(?:r?f|fr)[\"']|\\.format(?:_map)?\\(";
    return g_strv_contains(awk, name) ||
           (found->start > word && strchr("%@\\", found->start[-1])) ||
           g_regex_match_simple(python, word, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* The x of `--x={...}` or of `--x {...}`, or NULL. `word` points into the command. */
static char *option_of(const Spec *spec, char *const *word, const Placeholder *found)
{
    bool alone = found->start == *word && word > spec->command;
    const char *option = alone ? word[-1] : *word;
    const char *name = option + strspn(option, "-");
    size_t length = placeholder_name_length(name);
    bool fits = alone ? !name[length] : name[length] == '=' && name + length + 1 == found->start;
    return fits && name > option && !*found->end ? g_strndup(name, length) : NULL;
}

/* The names that a placeholder within a word may have. Free the array alone. */
static const char **fillable_names(const Space *space)
{
    const char **names = g_new(const char *, space->n_params + BUILTIN_NONE + 1);
    for (guint i = 0; i < space->n_params; i++)
        names[i] = space->params[i].name;
    for (Builtin i = 0; i <= BUILTIN_NONE; i++)
        names[space->n_params + i] = i == BUILTIN_ARGS ? NULL : placeholder_builtins[i];
    return names;
}

/* Braces that nothing fills are left alone, unless they are plainly a slip. */
static bool check_unfilled(const Spec *spec, char *const *word, const Placeholder *found,
                           const Node *node, GError **error)
{
    g_autofree const char **known = fillable_names(&spec->space);
    g_autofree char *name = g_strndup(found->start + 1, found->end - found->start - 2);
    g_autofree char *option = option_of(spec, word, found);
    const char *nearest = text_nearest(name, known);
    if (!nearest && option && g_strv_contains(known, option))
        nearest = option;
    if (nearest && !is_code(*word, found, name))
        return fail_at(error, node,
                       "no parameter fills {%.60s}; did you mean '{%s}'? (To pass the braces as "
                       "they are, put the text in a constant.)",
                       name, nearest);
    if (option && g_str_equal(option, name))
        return fail_at(error, node, "no parameter fills {%.60s}; add one of that name", name);
    return true;
}

static bool may_be_absent(const Param *param)
{
    for (guint i = 0; i < param->n_choices; i++)
        if (param->choices[i].type == CHOICE_NULL)
            return true;
    return param->kind == PARAM_SWITCH || param->conditional;
}

/* Whether the word is KEY={name}, which can go without shifting or breaking anything. */
static bool can_be_dropped(const char *word, const Placeholder *found)
{
    const char *equals = word + strcspn(word, "={ \t\n");
    return equals > word && *equals == '=' && equals + 1 == found->start && !*found->end;
}

static bool check_word(Spec *spec, char *const *word, const Node *node, GError **error)
{
    Space *space = &spec->space;
    for (Placeholder found = {0}; placeholder_next(space, *word, &found);) {
        if (found.param) {
            const char *name = found.param->name;
            if (!can_be_dropped(*word, &found) && may_be_absent(found.param))
                return fail_at(error, node,
                               "'%s' can be %s, which leaves nothing to put in '%.60s'; "
                               "give it a word of its own, like --%s={%s}, or remove {%s}",
                               name, found.param->conditional ? "inactive" : "off or null", *word,
                               name, name, name);
            space->params[found.param - space->params].placed = true;
        } else if (found.builtin == BUILTIN_NONE &&
                   !check_unfilled(spec, word, &found, node, error)) {
            return false;
        }
    }
    return true;
}

static bool check_counts(const Spec *spec, const Node *node, GError **error)
{
    if (g_strv_length(spec->command) > WORDS_MAX)
        return fail_at(error, node, "more than %d words, which is the limit for a command",
                       WORDS_MAX);
    guint count = 0;
    for (char **word = spec->command; *word; word++)
        for (Placeholder found = {0}; placeholder_next(&spec->space, *word, &found);)
            if (++count > PLACEHOLDERS_MAX)
                return fail_at(error, node,
                               "more than %d names in braces, which is the limit for a command",
                               PLACEHOLDERS_MAX);
    return true;
}

bool command_read(Spec *spec, const Node *node, GError **error)
{
    if (!(node->text ? split_line : copy_words)(spec, node, error) ||
        !check_program(spec->command[0], node, error) || !check_counts(spec, node, error))
        return false;
    for (guint i = 0; spec->command[i]; i++)
        if (!check_word(spec, &spec->command[i], node->text ? node : node_at(node, i), error))
            return false;
    return true;
}

bool command_check_reusable(const Spec *spec, GError **error)
{
    for (char **word = spec->command; spec->reuses && *word; word++) {
        for (Placeholder found = {0}; placeholder_next(&spec->space, *word, &found);) {
            bool varies = found.param
                              ? found.param->kind != PARAM_CONSTANT || found.param->conditional
                              : found.builtin != BUILTIN_NONE;
            if (varies)
                return fail_at(error, node_get(spec->document, "command"),
                               "with reuse one command runs many trials, so it cannot hold %.*s; "
                               "take that from the line that it reads from BESOM_TRIALS_FD",
                               (int)MIN(found.end - found.start, 60), found.start);
        }
    }
    return true;
}
