#include "cli/show/failure.h"

#include "base/text.h"
#include "cli/show/describe.h"
#include "trial/layout.h"
#include "trial/log.h"

#include <jansson.h>
#include <string.h>

enum { FAILURE_LINES = 15, NAMES_SHOWN_MAX = 30, GUESSES_MAX = 5 };

/* As text_did_you_mean, but without a slip it offers the names that hold the objective's, such as
 * 'train-logloss' and 'valid-logloss'. Only metrics are so often longer than one thinks. */
static char *guess_names(const char *objective, const char *const *names)
{
    if (text_nearest(objective, names))
        return text_did_you_mean(objective, names);
    GString *hint = g_string_new(NULL);
    for (guint count = 0; *names && count < GUESSES_MAX; names++)
        if (strcasestr(*names, objective))
            g_string_append_printf(hint, "%s'%s'", count++ ? " or " : "; did you mean ", *names);
    return g_string_free(g_string_append(hint, hint->len ? "?" : ""), FALSE);
}

/* True when it has a guess at what was meant. */
static bool print_names_seen(const char *objective, const TrialRecord *record)
{
    json_auto_t *metrics = json_loads(record->metrics ? record->metrics : "{}", 0, NULL);
    g_autofree const char **names = g_new0(const char *, json_object_size(metrics) + 1);
    g_autoptr(GString) list = g_string_new(NULL);
    guint count = 0;
    for (void *at = json_object_iter(metrics); at; at = json_object_iter_next(metrics, at)) {
        names[count++] = json_object_iter_key(at);
        if (count <= NAMES_SHOWN_MAX)
            g_string_append_printf(list, "%s'%s'", list->len ? ", " : "", names[count - 1]);
    }
    g_autofree char *hint = guess_names(objective, names);
    if (count > 0)
        style_print_line(stderr, "The metrics it printed are %s%s%s", list->str,
                         count > NAMES_SHOWN_MAX ? " and more" : "", hint);
    return *hint;
}

static void print_how_to_report(const char *objective, char *const *last_lines)
{
    guint count = g_strv_length((char **)last_lines);
    if (count > 0 &&
        g_regex_match_simple("^\\s*[-+]?\\.?\\d[-+.\\deE]*\\s*$", last_lines[count - 1], 0, 0))
        fprintf(stderr,
                "To read a number that has no name, run again with --pattern '%s=^ *(\\S+) *$'\n",
                objective);
    else
        fprintf(stderr, "Have it print a line such as %s=0.5, or give --pattern.\n", objective);
}

/* A script that refuses --max_depth usually shows its usage, and --max-depth in that. */
static void print_other_spellings(const Space *space, char **last_lines)
{
    g_autofree char *output = g_strjoinv("\n", last_lines);
    for (const Param *param = space->params; param < space->params + space->n_params; param++) {
        bool has_dash = strchr(param->name, '-');
        g_autofree char *other = g_strdelimit(g_strdup(param->name), "-_", has_dash ? '_' : '-');
        g_autofree char *flag = g_strconcat("--", other, NULL);
        if (!param->placed && !g_str_equal(other, param->name) && strstr(output, flag))
            fprintf(stderr, "It seems to take %s; run again with the parameter %s named %s\n", flag,
                    param->name, other);
    }
}

/* The objective that the trial failed to print, if that is why it failed; else NULL. */
static const char *find_unscored(const Spec *spec, const char *cause)
{
    for (guint i = 1; i < spec->n_objectives; i++) {
        g_autofree char *lack =
            g_strconcat(TRIAL_ERROR_UNSCORED "'", spec->objectives[i].name, "'", NULL);
        if (g_str_equal(cause, lack))
            return spec->objectives[i].name;
    }
    return g_str_has_prefix(cause, TRIAL_ERROR_UNSCORED) ? spec->objectives[0].name : NULL;
}

bool failure_explain(const Experiment *experiment, guint trial, GError **error)
{
    g_autoptr(TrialRecord) record = experiment_trial(experiment, trial, error);
    if (!record)
        return false;
    const Style *style = style_for(stderr);
    g_autofree char *cause = text_printable(record->error ? record->error : "");
    fprintf(stderr, "\n%sTrial %u failed:%s %s\n", style->bad, trial, style->off, cause);
    const char *unscored = find_unscored(experiment->spec, cause);
    if (unscored && print_names_seen(unscored, record))
        return true;

    g_autofree char *folder = trial_folder_path(experiment->folder, trial);
    g_autofree char *path = trial_log_path(folder);
    g_autofree char *shown_path = describe_path(path);
    g_auto(GStrv) lines = trial_log_last_lines(path, FAILURE_LINES);
    if (unscored)
        print_how_to_report(unscored, lines);
    if (*lines)
        fprintf(stderr, "The end of its output, from %s:\n", shown_path);
    else
        fputs("It printed nothing.\n", stderr);
    for (char **line = lines; *line; line++)
        fprintf(stderr, "  %s│%s %s\n", style->faint, style->off, *line);
    print_other_spellings(&experiment->spec->space, lines);
    return true;
}
