/* A command line with one word on each line, as it is called and as it is completed. */
#include "host.h"

#include "cli/complete.h"
#include "cli/steering.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

/* A flag has a value if it takes one, and that is the end of a word before `end`. */
static void check_flag(const Command *command, const char *name, const char *value, char **words,
                       char **end)
{
    g_autoptr(GArray) flags = command_flags(command, NULL);
    const Flag *flag = (Flag *)flags->data;
    while (flag->name && !g_str_equal(flag->name, name))
        flag++;
    require(flag->name && (flag->value ? !!value : !value || !*value), "--%s", name);
    while (flag->value && words < end && value + strlen(value) != *words + strlen(*words))
        words++;
    require(words < end, "--%s %s", name, value);
}

static bool read_pair(json_t *pairs, const char *key, const char *value, GError **error)
{
    require(json_object_set_new(pairs, key, json_string(value)) == 0, "%s=%s", key, value);
    return true;
}

static void check_call(const Command *command, const Call *call, char **words)
{
    char **end = words;
    while (*end && !g_str_equal(*end, "--"))
        end++;
    bool has_command = *end && command->defines_experiment;
    require(call->words == (has_command ? (const char *const *)end + 1 : NULL), "after --");
    require(call->arguments->len <= command->arguments_max, "%u", call->arguments->len);
    for (guint i = 0; i < call->settings->len; i++) {
        SpecSetting setting = g_array_index(call->settings, SpecSetting, i);
        check_flag(command, setting.flag, setting.value, words, end);
    }
    GHashTableIter iter;
    void *name, *value;
    for (g_hash_table_iter_init(&iter, call->flags); g_hash_table_iter_next(&iter, &name, &value);)
        check_flag(command, name, value, words, end);

    g_autoptr(GError) error = NULL;
    const char *experiment = NULL;
    json_auto_t *pairs = call_read_pairs(call, "a=1", read_pair, &experiment, &error);
    require(!pairs != !error, "KEY=VALUE");
}

void try_call(const char *input, size_t size)
{
    g_auto(GStrv) words = g_strsplit(input, "\n", 0);
    const Command *const *command = commands;
    while (*command && g_strcmp0((*command)->name, words[0]) != 0)
        command++;
    if (!*command) {
        fuzz_note_refusal("there is no such command");
        return;
    }
    g_autoptr(GError) error = NULL;
    optind = 0; /* has getopt start afresh */
    g_autoptr(Call) call = call_parse(*command, (int)g_strv_length(words), words, &error);
    require(call ? !error : error->code == ERROR_MISTAKE, "%s", error->message);
    if (call)
        check_call(*command, call, words);
    else
        fuzz_note_refusal(error->message);
}

void try_completion(const char *input, size_t size)
{
    g_auto(GStrv) words = g_strsplit(input, "\n", 0);
    g_autofree char *answer = NULL;
    size_t length = 0;
    FILE *own = stdout;
    stdout = open_memstream(&answer, &length);
    complete_print(words);
    (void)fclose(stdout);
    stdout = own;

    g_auto(GStrv) lines = g_strsplit(g_strchomp(answer), "\n", 0);
    require(g_strv_contains((const char *[]){"words", "files", "folders", NULL}, lines[0]), "%s",
            answer);
    if (!lines[1] && g_str_equal(lines[0], "words"))
        fuzz_note_refusal("nothing is offered");
    for (char **line = lines + 1; *line; line++) {
        const char *typed = words[0] ? words[g_strv_length(words) - 1] : "";
        const char *value = strchr(typed, '=');
        require(g_str_has_prefix(*line, value ? value + 1 : typed), "%s, for %s", *line, typed);
    }
}
