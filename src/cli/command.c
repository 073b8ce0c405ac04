#include "cli/command.h"

#include "base/text.h"
#include "cli/show/style.h"
#include "outpost/outpost.h"
#include "store/home.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* What getopt_long returns for a word that is no flag, and for the first long flag. */
enum { CODE_ARGUMENT = 1, CODE_FIRST_FLAG = 256 };

static const Flag help_flag = {"help", 'h', NULL, "Show this"};

GArray *command_flags(const Command *command, guint *n_settings)
{
    GArray *flags = g_array_new(TRUE, TRUE, sizeof(Flag));
    for (const Flag *flag = spec_flags(); flag->name; flag++)
        if (command->defines_experiment ||
            (command->settings && g_strv_contains(command->settings, flag->name)))
            g_array_append_vals(flags, flag, 1);
    if (n_settings)
        *n_settings = flags->len;
    for (const Flag *flag = command->flags; flag->name; flag++)
        g_array_append_vals(flags, flag, 1);
    return g_array_append_val(flags, help_flag);
}

const char *command_heading(const Command *command, const Flag *flag)
{
    /* By the first flag of each group. The command's own flags join the last. */
    static const char *const headings[][2] = {
        {"param", "Parameters"},     {"minimize", "What to improve"},
        {"trials", "When to end"},   {"parallel", "Resources"},
        {"search", "Search"},        {"stopping", "Early stopping and checkpoints"},
        {"reuse", "Quicker starts"}, {"backend", "Where trials run"},
        {"name", "The run"},
    };
    for (size_t i = 0; command->defines_experiment && i < G_N_ELEMENTS(headings); i++)
        if (g_strcmp0(flag->name, headings[i][0]) == 0)
            return headings[i][1];
    return NULL;
}

void command_print_help(const Command *command)
{
    printf("Usage: besom %s%s%s\n\n%s.\n", command->name, *command->usage ? " " : "",
           command->usage, command->summary);
    g_autoptr(GArray) flags = command_flags(command, NULL);
    g_autoptr(GPtrArray) forms = g_ptr_array_new_with_free_func(g_free);
    int width = 0;
    for (const Flag *flag = (Flag *)flags->data; flag->name; flag++) {
        char *form = g_strjoin(" ", flag->name, flag->value, NULL);
        width = MAX(width, (int)strlen(form));
        g_ptr_array_add(forms, form);
    }
    for (guint i = 0; i < flags->len; i++) {
        const Flag *flag = &g_array_index(flags, Flag, i);
        const char *heading = command_heading(command, flag);
        if (heading || i == 0)
            printf("\n%s:\n", heading ? heading : "Flags");
        char letter[] = {'-', flag->letter, ',', '\0'};
        printf("  %3s --%-*s  %s\n", flag->letter ? letter : "", width, (char *)forms->pdata[i],
               flag->help);
    }
    printf("\nExamples:\n%s", command->examples);
}

static bool fail_unknown_flag(const Command *command, const Call *call, const Flag *flags,
                              const char *word, GError **error)
{
    g_autofree char *typed = g_strndup(word, strcspn(word, "="));
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *begun = NULL;
    for (const Flag *flag = flags; flag->name; flag++) {
        g_strv_builder_add(builder, flag->name);
        if (!begun && strlen(typed) > 3 && g_str_has_prefix(flag->name, typed + 2))
            begun = flag->name;
    }
    for (const Flag *flag = spec_flags(); flag->name && command->settings; flag++)
        if (g_str_equal(flag->name, typed + strspn(typed, "-")))
            return fail(error, ERROR_MISTAKE,
                        "%s cannot change once a run has begun; `besom %s --help` lists what can",
                        typed, command->name);
    g_auto(GStrv) names = g_strv_builder_end(builder);
    const char *nearest = text_nearest(typed + strspn(typed, "-"), (const char *const *)names);
    if (nearest || begun)
        return fail(error, ERROR_MISTAKE, "unknown flag %s; did you mean --%s?", typed,
                    nearest ? nearest : begun);
    if (command->defines_experiment && call->arguments->len > 0)
        return fail(error, ERROR_MISTAKE,
                    "unknown flag %s; if it is for the training command, put -- before that",
                    typed);
    return fail(error, ERROR_MISTAKE, "unknown flag %s; `besom %s --help` lists the flags", typed,
                command->name);
}

static const Flag *flag_for(const Flag *flags, int code)
{
    for (int i = 0; code && flags[i].name; i++)
        if (code == CODE_FIRST_FLAG + i || code == flags[i].letter)
            return &flags[i];
    return NULL;
}

/* getopt_long would take any unique prefix, which a later flag could then make ambiguous. */
static bool is_spelt_out(const char *word, const Flag *flag)
{
    return !g_str_has_prefix(word, "--") || strcspn(word + 2, "=") == strlen(flag->name);
}

static bool read_flags(const Command *command, Call *call, int argc, char **argv, GError **error)
{
    guint n_settings;
    g_autoptr(GArray) array = command_flags(command, &n_settings);
    const Flag *flags = (Flag *)array->data;
    g_autofree struct option *options = g_new0(struct option, array->len + 1);
    g_autoptr(GString) letters = g_string_new("-:");
    for (guint i = 0; i < array->len; i++) {
        options[i] = (struct option){flags[i].name, !!flags[i].value, NULL, CODE_FIRST_FLAG + i};
        if (flags[i].letter)
            g_string_append_printf(letters, "%c%s", flags[i].letter, flags[i].value ? ":" : "");
    }

    const char *word = argv[1];
    for (int code; (code = getopt_long(argc, argv, letters->str, options, NULL)) != -1;
         word = argv[optind]) {
        const Flag *flag = flag_for(flags, code == ':' || code == '?' ? optopt : code);
        if (code == CODE_ARGUMENT)
            g_ptr_array_add(call->arguments, optarg);
        else if (!flag || !is_spelt_out(word, flag))
            return fail_unknown_flag(command, call, flags, word, error);
        else if (code == '?')
            return fail(error, ERROR_MISTAKE, "--%s takes no value", flag->name);
        else if (code == ':' || g_strcmp0(optarg, "--") == 0)
            return fail(error, ERROR_MISTAKE, "--%s needs a value: --%s %s", flag->name, flag->name,
                        flag->value);
        else if (flag < flags + n_settings)
            g_array_append_vals(call->settings, &(SpecSetting){flag->name, optarg}, 1);
        else
            g_hash_table_insert(call->flags, (char *)flag->name, optarg ? optarg : "");
    }
    if (command->defines_experiment && word)
        call->words = (const char *const *)argv + optind;
    while (!call->words && optind < argc)
        g_ptr_array_add(call->arguments, argv[optind++]);
    return true;
}

Call *call_parse(const Command *command, int argc, char **argv, GError **error)
{
    g_autoptr(Call) call = g_new(Call, 1);
    *call = (Call){
        .arguments = g_ptr_array_new(),
        .flags = g_hash_table_new(g_str_hash, g_str_equal),
        .settings = g_array_new(FALSE, FALSE, sizeof(SpecSetting)),
    };
    if (!read_flags(command, call, argc, argv, error))
        return NULL;
    const char *extra = call_argument(call, command->arguments_max);
    if (extra && command->defines_experiment)
        error_set(error, ERROR_MISTAKE,
                  "unexpected '%s'; put -- before the training command, and -p before each "
                  "parameter",
                  extra);
    else if (extra)
        error_set(error, ERROR_MISTAKE, "unexpected '%s'; usage: besom %s %s", extra, command->name,
                  command->usage);
    return extra ? NULL : g_steal_pointer(&call);
}

void call_free(Call *call)
{
    if (!call)
        return;
    g_ptr_array_unref(call->arguments);
    g_hash_table_unref(call->flags);
    g_array_unref(call->settings);
    g_free(call);
}

const char *call_flag(const Call *call, const char *name)
{
    return g_hash_table_lookup(call->flags, name);
}

const char *call_argument(const Call *call, guint index)
{
    return index < call->arguments->len ? call->arguments->pdata[index] : NULL;
}

bool call_count(const char *text, const char *what, guint *count, GError **error)
{
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT, &number, NULL))
        return fail(error, ERROR_MISTAKE, "%s: expected a whole number from 1, but got '%s'", what,
                    text);
    *count = number;
    return true;
}

void call_keep_error(GError **error, GError *trouble)
{
    if (*error)
        style_print_line(stderr, "besom: %s", (*error)->message);
    g_clear_error(error);
    g_propagate_error(error, trouble);
}

Spec *call_load_spec(const Call *call, GError **error)
{
    SpecSource source = {
        .path = call_argument(call, 0),
        .settings = (SpecSetting *)call->settings->data,
        .n_settings = call->settings->len,
        .command = call->words,
    };
    g_autoptr(Spec) spec = spec_load(&source, error);
    if (!spec || !spec_check_command(spec, error))
        return NULL;
    g_autofree char *caution = spec_caution(spec);
    const char *warnings[] = {spec->notice, caution};
    for (size_t i = 0; i < G_N_ELEMENTS(warnings); i++)
        if (warnings[i])
            fprintf(stderr, "%sbesom:%s %s\n", style_for(stderr)->warning, style_for(stderr)->off,
                    warnings[i]);
    return g_steal_pointer(&spec);
}

char *call_make_folder(const Call *call, const Spec *spec, GError **error)
{
    g_autofree char *name = call_experiment_name(call, spec);
    char *folder = home_make(name, !spec->name, error);
    guint forbidden = spec_forbidden_modes(spec);
    struct stat status;
    if (folder && forbidden && stat(folder, &status) == 0)
        chmod(folder, status.st_mode & ~forbidden);
    return folder;
}

Experiment *call_open_experiment(const char *name, GError **error)
{
    g_autofree char *folder = home_find(name, error);
    if (folder)
        outpost_refresh(folder);
    return folder ? experiment_open(folder, error) : NULL;
}

GArray *call_front(const Experiment *experiment, GError **error)
{
    Tally tally;
    if (!experiment_tally(experiment, &tally, error))
        return NULL;
    if (tally.best.is_scored)
        return experiment_front(experiment, &tally, error);
    g_autofree char *trials = text_besom_line("trials", experiment->name);
    error_set(error, ERROR_FAILED, "no %s of %s has a score%s; `%s` shows why",
              experiment->spec->repeats > 1 ? "point" : "trial", experiment->name,
              experiment->state == RUN_RUNNING ? " yet" : "", trials);
    return NULL;
}

char *call_experiment_name(const Call *call, const Spec *spec)
{
    enum { NAME_BYTES_MAX = 60 };
    if (spec->name)
        return g_strdup(spec->name);
    const char *source = call_flag(call, "function");
    source = source ? source : call_argument(call, 0);
    for (char **word = spec->command + 1; *word && !source; word++)
        if (g_file_test(*word, G_FILE_TEST_IS_REGULAR))
            source = *word;
    g_autofree char *base = g_path_get_basename(source ? source : spec->command[0]);
    const char *stem = base + strspn(base, ".-");
    size_t length = MIN(strcspn(stem, "."), NAME_BYTES_MAX);
    return length ? g_strcanon(g_strndup(stem, length), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-",
                               '_')
                  : g_strdup("run");
}
