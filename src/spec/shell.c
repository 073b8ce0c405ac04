#include "spec/shell.h"

#include "spec/conventions/arguments.h"
#include "spec/node.h"

#include <string.h>

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

const char *shell_find_script(char *const *words)
{
    g_autoptr(GRegex) shell = g_regex_new("(?:^|/)(?:ba|da|z)?sh$", G_REGEX_RAW, 0, NULL);
    while (*words && !g_regex_match(shell, *words, 0, NULL))
        words++;
    bool is_inline = false;
    for (words += *words != NULL; *words && **words == '-'; words++) {
        is_inline |= (*words)[1] != '-' && strchr(*words, 'c');
        words += g_str_has_suffix(*words, "o") && words[1]; /* -o pipefail */
    }
    return is_inline ? *words : NULL;
}

/* A word after the script is its $0. Without one, the first that is appended takes that place. */
static bool is_last_word(const Spec *spec, const char *script)
{
    return script == spec->command[g_strv_length(spec->command) - 1];
}

/* With a space for each part that the shell does not expand or run, such as awk's '{print $2}'. */
static char *without_literals(const char *script)
{
    static const char literal[] = "(\"(?:[^\"\\\\]++|\\\\.)*+\")" /* kept, but its ' is no quote */
                                  "|\\\\.|'[^']*+'|(?<!\\S)#[^\n]*+";
    g_autoptr(GRegex) regex = g_regex_new(literal, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    return g_regex_replace(regex, script, -1, 0, "\\1 ", 0, NULL);
}

/* Whether some command is more than the plain tools of a stand-in such as `echo loss=1`. */
static bool starts_a_program(const char *script)
{
    static const char command[] =
        "(?:^|[;&|`\n]|\\$\\((?!\\())"
        "(?:[ \t({!]|(?:if|then|elif|else|while|until|do|exec|env|setsid)\\b"
        "|\\w+=(?:\"[^\"]*+\"|\\$\\(\\([^;&|\n]*+|[^\\s;&|`(])*+)*+"
        "(?!(?:for|case|done|fi|esac|break|exit|true|false|test|cd|set|export|trap|wait|kill|read"
        "|echo|printf|sleep|date|seq|yes|cat|head|tail|tee|touch|mkdir|rm|mv|cp|ls)(?![-\\w./]))"
        "[-A-Za-z_./~$\"]";
    g_autofree char *code = without_literals(script);
    return matches(command, code);
}

char *shell_caution(const Spec *spec)
{
    const char *script = shell_find_script(spec->command);
    if (!script || spec->reuses || spec->uses_wandb || spec->pass == PASS_SAGEMAKER ||
        strstr(script, "BESOM_PARAMS"))
        return NULL;
    g_autoptr(GString) appended = g_string_new(NULL);
    for (guint i = 0; i < spec->space.n_params; i++) {
        const Param *param = &spec->space.params[i];
        if (arguments_include(param))
            g_string_append_printf(appended, "%s{%s}", appended->len > 0 ? ", " : "", param->name);
    }
    g_autofree char *code = without_literals(script);
    if (appended->len == 0 || matches("(?<!\\\\)\\$\\{?0", code))
        return NULL;
    if (!matches("(?<!\\\\)\\$\\{?[@*1-9]", code))
        return g_strdup_printf("the shell's script ignores the parameters that are appended to it; "
                               "write %s in the script, or use --pass none if it reads "
                               "BESOM_PARAMS",
                               appended->str);
    if (is_last_word(spec, script))
        return g_strdup("the shell takes the first word after its script for $0, so the script "
                        "misses a parameter; add a word for that, as in sh -c 'train \"$@\"' sh");
    return NULL;
}

bool shell_check(const Spec *spec, GError **error)
{
    g_autofree char *caution = shell_caution(spec);
    return !caution || !starts_a_program(shell_find_script(spec->command)) ||
           fail_at(error, node_get(spec->document, "command"), "%s", caution);
}
