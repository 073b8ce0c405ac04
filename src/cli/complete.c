#include "cli/complete.h"

#include "base/text.h"
#include "cli/command.h"
#include "spec/schema.h"
#include "store/home.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const char *typed;
    const char *kind;
    GString *lines;
} Answer;

static void offer(Answer *answer, const char *word, const char *about)
{
    g_autofree char *printable = text_printable(word);
    if (g_str_has_prefix(word, answer->typed) && g_str_equal(word, printable))
        g_string_append_printf(answer->lines, "%s%s%s\n", word, about ? "\t" : "",
                               about ? about : "");
}

static void offer_all(Answer *answer, const char *const *words)
{
    for (; words && *words; words++)
        offer(answer, *words, NULL);
}

static void offer_experiments(Answer *answer)
{
    g_autoptr(GPtrArray) folders = home_list();
    for (guint i = 0; i < folders->len; i++) {
        g_autofree char *name = g_path_get_basename(folders->pdata[i]);
        offer(answer, name, NULL);
    }
}

static void offer_values(Answer *answer, const Flag *flag)
{
    offer_all(answer, spec_flag_words(flag->name));
    if (g_str_equal(flag->name, "from"))
        offer_experiments(answer);
    if (g_str_has_prefix(flag->value, "STATE"))
        for (TrialState state = 0; state < TRIAL_STATE_COUNT; state++)
            offer(answer, trial_state_name(state), NULL);
    if (strstr(flag->value, "FILE") && !answer->lines->len)
        answer->kind = "files";
    if (g_str_equal(flag->value, "FOLDER"))
        answer->kind = "folders";
}

static void offer_flags(Answer *answer, const Flag *flags)
{
    for (; flags->name; flags++) {
        g_autofree char *word = g_strconcat("--", flags->name, NULL);
        offer(answer, word, flags->help);
    }
}

/* Goes by the command's usage, such as "[drain | add] [NAME] [GPUS] [flags]". */
static void offer_arguments(Answer *answer, const Command *command, const GPtrArray *given)
{
    g_auto(GStrv) slots = g_regex_split_simple("(?<!\\|) (?!\\|)", command->usage, 0, 0);
    guint used = 0;
    for (char **slot = slots; *slot && !g_str_has_prefix(*slot, "[-"); slot++) {
        bool is_optional = **slot == '[', has_verbs = strchr(*slot, '|');
        g_auto(GStrv) parts = g_regex_split_simple("[][ |]+", *slot + is_optional, 0, 0);
        const char *const *words = (const char *const *)parts;
        if (used < given->len) {
            used += !has_verbs || !is_optional || g_strv_contains(words, given->pdata[used]);
            continue;
        }
        for (guint i = 0; has_verbs && words[i] && *words[i]; i++)
            offer(answer, words[i], NULL);
        if (g_strv_contains(words, "NAME"))
            offer_experiments(answer);
        if (g_strv_contains(words, "FILE"))
            answer->kind = "files";
        if (!is_optional)
            return;
    }
}

/* The flag that `word` names in its first `length` bytes, if that takes a value. */
static const Flag *flag_with_value(const Flag *flags, const char *word, size_t length)
{
    for (; flags->name; flags++) {
        g_autofree char *spelt = g_strconcat("--", flags->name, NULL);
        bool is_short = length == 2 && word[0] == '-' && word[1] == flags->letter;
        if (is_short || (strlen(spelt) == length && strncmp(spelt, word, length) == 0))
            return flags->value ? flags : NULL;
    }
    return NULL;
}

/* `words` are those after the command's name, with the one being typed. */
static void offer_within(Answer *answer, const Command *command, char **words)
{
    g_autoptr(GArray) array = command_flags(command, NULL);
    const Flag *flags = (Flag *)array->data, *awaiting = NULL;
    g_autoptr(GPtrArray) given = g_ptr_array_new();
    for (; words[1]; words++) {
        if (g_str_equal(*words, "--")) {
            answer->kind = "files";
            return;
        }
        if (!awaiting && **words != '-')
            g_ptr_array_add(given, *words);
        awaiting = awaiting ? NULL : flag_with_value(flags, *words, strlen(*words));
    }
    const char *equals = strchr(*words, '=');
    if (!awaiting && equals && (awaiting = flag_with_value(flags, *words, equals - *words)))
        answer->typed = equals + 1;
    if (awaiting)
        offer_values(answer, awaiting);
    else if (**words == '-')
        offer_flags(answer, flags);
    else
        offer_arguments(answer, command, given);
}

void complete_print(char **words)
{
    guint count = g_strv_length(words);
    g_autoptr(GString) lines = g_string_new(NULL);
    Answer answer = {count ? words[count - 1] : "", "words", lines};
    bool wants_command = count <= 1 || (count == 2 && g_str_equal(words[0], "help"));
    for (const Command *const *command = commands; *command; command++)
        if (wants_command)
            offer(&answer, (*command)->name, (*command)->summary);
        else if (g_str_equal(words[0], (*command)->name))
            offer_within(&answer, *command, words + 1);
    if (count == 1 && *answer.typed == '-')
        offer_all(&answer, (const char *[]){"--help", "--version", NULL});
    printf("%s\n%s", answer.kind, lines->str);
}
