#include "view/command_line.h"

#include "base/text.h"
#include "spec/render.h"
#include "trial/log.h"

#include <string.h>

static void put_step(GString *line, const char *const *words)
{
    g_autofree char *step = text_shell_line(words);
    g_string_append_printf(line, "%s && ", step);
}

static void put_variable(GString *line, const char *name, const char *value)
{
    g_autofree char *quoted = g_shell_quote(value);
    g_string_append_printf(line, "%s=%s ", name, quoted);
}

char *command_line_of(const Experiment *experiment, const TrialRecord *record, bool is_for_here)
{
    /* Not the trial's own folder, where a rerun would overwrite the model that won. */
    g_autofree char *folder = g_strdup_printf("%s/reruns/%u", experiment->folder, record->id);
    g_autofree char *checkpoint = trial_checkpoint_path(folder);
    TrialPlace place = {record->id, folder, checkpoint};
    g_auto(GStrv) words = render_command(experiment->spec, record->point, &place);
    g_autofree char *command = text_shell_line((const char *const *)words);
    bool names_variables = strstr(command, "BESOM_");

    GString *line = g_string_new(NULL);
    g_autofree char *here = g_get_current_dir();
    if (!is_for_here || !g_str_equal(here, experiment->directory))
        put_step(line, (const char *[]){"cd", experiment->directory, NULL});
    if (experiment->spec->reuses) {
        g_autofree char *trial = render_trial_line(experiment->spec, record->point, &place);
        g_autofree char *quoted = g_shell_quote(trial);
        put_step(line, (const char *[]){"mkdir", "-p", checkpoint, NULL});
        g_string_append_printf(line, "printf '%%s\\n' %s | BESOM_TRIALS_FD=0 %s", quoted, command);
        return g_string_free(line, FALSE);
    }
    if (names_variables || strstr(command, "/reruns/"))
        put_step(line, (const char *[]){"mkdir", "-p", checkpoint, NULL});
    if (names_variables) {
        g_string_append_printf(line, "BESOM_TRIAL=%u ", record->id);
        put_variable(line, "BESOM_TRIAL_DIR", folder);
        put_variable(line, "BESOM_CHECKPOINT_DIR", checkpoint);
    }
    if (names_variables || !render_passes_all(experiment->spec)) {
        g_autofree char *params = render_params_json(&experiment->spec->space, record->point);
        put_variable(line, "BESOM_PARAMS", params);
    }
    return g_string_free(g_string_append(line, command), FALSE);
}
