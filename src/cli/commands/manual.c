/* The manual page: manual.man, with a section for each command where it has a mark. */
#include "cli/command.h"

#include <stdio.h>

#define MARK ".\\\" COMMANDS\n"

extern const char manual_man[];

/* So that roff takes nothing for a request, and leaves ASCII that can be pasted into a shell. */
static void put_text(GString *page, const char *text)
{
    static const char *const escapes[G_MAXUINT8 + 1] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['`'] = "\\(ga",
        ['"'] = "\\(dq", ['~'] = "\\(ti", ['^'] = "\\(ha"};
    for (const char *at = text; *at; at++) {
        if (*at == '.' && page->str[page->len - 1] == '\n')
            g_string_append(page, "\\&");
        if (escapes[(guchar)*at])
            g_string_append(page, escapes[(guchar)*at]);
        else
            g_string_append_c(page, *at);
    }
}

static void put(GString *page, const char *markup, const char *text)
{
    put_text(g_string_append(page, markup), text);
}

static void put_flag(GString *page, const Flag *flag)
{
    g_string_append(page, ".TP\n");
    if (flag->letter)
        g_string_append_printf(page, "\\fB\\-%c\\fR, ", flag->letter);
    put(page, "\\fB\\-\\-", flag->name);
    if (flag->value)
        put(page, "\\fR \\fI", flag->value);
    put(page, "\\fR\n", flag->help);
    g_string_append_c(page, '\n');
}

static void put_command(GString *page, const Command *command)
{
    put(page, ".SS besom ", command->name);
    put(page, " ", command->usage);
    put(page, "\n", command->summary);
    g_string_append(page, ".\n");
    if (command->defines_experiment && command != &command_run) {
        g_string_append(page, "It takes the flags of\n.B run\nthat define an experiment, and:\n");
        for (const Flag *flag = command->flags; flag->name; flag++)
            put_flag(page, flag);
    } else {
        g_autoptr(GArray) flags = command_flags(command, NULL);
        for (const Flag *flag = (Flag *)flags->data; flag->name; flag++) {
            if (command_heading(command, flag))
                g_string_append_printf(page, ".PP\n.I %s\n", command_heading(command, flag));
            if (!g_str_equal(flag->name, "help"))
                put_flag(page, flag);
        }
    }
    put(page, ".PP\n.EX\n", command->examples);
    g_string_append(page, ".EE\n");
}

static int manual(const Call *call G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    g_auto(GStrv) halves = g_strsplit(manual_man, MARK, 2);
    g_autoptr(GString) page = g_string_new(".TH BESOM 1 \"\" \"besom " BESOM_VERSION "\"\n");
    g_string_append(page, halves[0]);
    for (const Command *const *command = commands; *command; command++)
        put_command(page, *command);
    printf("%s%s", page->str, halves[1]);
    return 0;
}

const Command command_manual = {
    .name = "manual",
    .usage = "",
    .summary = "Print the manual page, for man",
    .examples = "  besom manual | man -l -\n",
    .flags = (const Flag[]){{0}},
    .run = manual,
};
