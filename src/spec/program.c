/* Looks for the command's program and script, so that a slip fails once and not in every trial. */
#include "spec/spec.h"

#include "base/text.h"
#include "spec/command.h"
#include "spec/conventions/convention.h"
#include "spec/shell.h"

#include <string.h>

enum { NEIGHBOURS_MAX = 10000, LAUNCHER_WORDS_MAX = 256 };

/* "; did you mean ...?" from the files beside the one that is missing, or else `otherwise`. */
static char *suggest_neighbour(const char *path, const char *otherwise)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *base = g_path_get_basename(path);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; dir && names->len < NEIGHBOURS_MAX && (name = g_dir_read_name(dir));)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_add(names, NULL);
    g_autofree char *nearest = text_did_you_mean(base, (const char *const *)names->pdata);
    return g_strdup(*nearest ? nearest : otherwise);
}

static bool check_exists(const char *path, const Node *node, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autofree char *here = g_get_current_dir();
    g_autofree char *advice = suggest_neighbour(path, "; correct the path");
    return fail_at(error, node, "there is no '%.200s', as seen from %s%s", path, here, advice);
}

static bool is_runnable(const char *program)
{
    g_autofree char *path = g_find_program_in_path(program);
    return path != NULL;
}

static bool check_program(const char *program, const Node *node, GError **error)
{
    if (is_runnable(program))
        return true;
    if (g_file_test(program, G_FILE_TEST_IS_REGULAR))
        return fail_at(error, node,
                       "'%s' cannot be run as it is; put its interpreter first (python %s), or "
                       "run `chmod +x %s`%s",
                       program, program, program,
                       strchr(program, '/') ? "" : " and write ./ before it");
    if (strchr(program, ' '))
        return fail_at(error, node, "there is no program '%.200s'; %s", program,
                       strpbrk(program, "|;&<>")
                           ? "only a shell can run such a line, so put `sh -c` before it"
                           : "give each word of the command by itself, with no quotes round them "
                             "all");
    if (strchr(program, '/'))
        return check_exists(program, node, error) &&
               fail_at(error, node, "'%s' is not a program; name the file to run", program);
    g_autofree char *third = g_strconcat(program, "3", NULL);
    if (is_runnable(third))
        return fail_at(error, node, "there is no program '%s' in PATH; did you mean '%s'?", program,
                       third);
    return fail_at(error, node,
                   "there is no program '%.200s' in PATH; install it, or give its full path",
                   program);
}

/* A word with a placeholder is not known until its trial is, unless it is a whole command. */
static bool is_program_known(const char *program)
{
    g_autofree char *first = g_strndup(program, strcspn(program, " "));
    return !strchr(program, '{') || is_runnable(first);
}

static bool is_interpreter(const char *word)
{
    return g_regex_match_simple(
        "(?:^|/)(?:python[\\d.]*|pypy3?|(?:ba|da|z)?sh|Rscript|julia|perl|ruby)$", word, 0, 0);
}

/* NULL unless it is certain: most options change what the word after them means. */
static const char *find_script(char *const *words)
{
    static const char *const harmless[] = {"-u", "-B", "-O", "-OO", NULL};
    if (!is_interpreter(*words++))
        return NULL;
    while (*words && g_strv_contains(harmless, *words))
        words++;
    return *words && !strchr("-+", **words) ? *words : NULL;
}

/* Looks past launchers and their options: env, uv run, torchrun --nproc 2, python -X dev -m. */
static char *guess_script(char *const *words)
{
    for (char *const *word = words; *word && word - words < LAUNCHER_WORDS_MAX; word++) {
        if (find_script(word))
            return g_strdup(find_script(word));
        if (g_str_equal(*word, "-m") && word[1] && word > words)
            return g_strdelimit(g_strdup(word[1]), ".", '/');
        if (g_regex_match_simple("^[^-=][^=]*\\.(?:py|sh|[Rr]|jl|pl|rb|js|lua)$", *word, 0, 0) ||
            (strchr(*word, '/') && is_runnable(*word) && !is_interpreter(*word) &&
             !g_regex_match_simple("/(?:s?bin)/[^/]+$", *word, 0, 0)))
            return g_strdup(*word);
    }
    return *words && strchr(*words, '/') ? g_strdup(*words) : NULL;
}

char *command_script(const Node *node)
{
    g_auto(GStrv) words = NULL;
    if (!node || (node->text && !g_shell_parse_argv(node->text, NULL, &words, NULL)))
        return NULL;
    if (!words)
        words = g_new0(char *, node_count(node) + 1);
    for (guint i = 0; i < node_count(node) && node_at(node, i)->text; i++)
        words[i] = g_strdup(node_at(node, i)->text);
    return guess_script(words);
}

bool spec_check_command(const Spec *spec, GError **error)
{
    for (char **name = spec->backend.env; name && *name; name++)
        if (!g_getenv(*name))
            return fail_at(error, node_get(spec->document, "env"),
                           "%s is not set; export it, or leave it out", *name);
    if (!shell_check(spec, error))
        return false;
    if (!spec_inherits_environment(spec))
        return true; /* the command is an image's, or another machine's */
    const Node *node = node_get(spec->document, "command");
    const char *program = spec->command[0];
    const char *script = find_script(spec->command);
    return (!is_program_known(program) || check_program(program, node, error)) &&
           (!script || strchr(script, '{') || check_exists(script, node, error));
}

char *spec_caution(const Spec *spec)
{
    char *caution = shell_caution(spec);
    return caution ? caution : convention_caution(spec);
}
