#include "view/command_line.h"

#include "base/text.h"
#include "spec/conventions/hooks.h"
#include "spec/envvar.h"
#include "spec/render.h"
#include "trial/files.h"
#include "trial/layout.h"

#include <jansson.h>
#include <string.h>

#define WANDB_FILE_NAME "wandb.yaml"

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

/* A file that the trial itself still has is copied, which keeps the line short. */
static void put_files(GString *line, char *const *files, const char *own_folder, const char *folder)
{
    for (; files && *files; files += 2) {
        g_autofree char *own = g_build_filename(own_folder, files[0], NULL), *content = NULL;
        g_autofree char *copy = g_build_filename(folder, files[0], NULL);
        if (g_file_test(own, G_FILE_TEST_IS_REGULAR) &&
            g_file_get_contents(own, &content, NULL, NULL) && g_str_equal(content, files[1])) {
            put_step(line, (const char *[]){"cp", own, copy, NULL});
        } else {
            g_autofree char *command = trial_file_command(files, folder);
            g_string_append_printf(line, "%s && ", command);
        }
    }
}

static void put_script_variables(GString *line, const Spec *spec, const double *point,
                                 const TrialPlace *place)
{
    g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func(g_free);
    render_variables(variables, spec, point, place);
    /* A shell cannot set a name such as SM_HP_BATCH-SIZE. */
    g_string_append(line, variables->len ? "env " : "");
    for (guint i = 0; i < variables->len; i++) {
        g_autofree char *word = text_shell_line((const char *[]){variables->pdata[i], NULL});
        g_string_append_printf(line, "%s ", word);
    }
}

static void put_wandb_file(GString *line, const Spec *spec, const double *point, const char *folder)
{
    g_autofree char *content = hooks_wandb_parameters(spec, point);
    g_autofree char *command = trial_file_command((char *[]){WANDB_FILE_NAME, content}, folder);
    g_autofree char *path = g_build_filename(folder, WANDB_FILE_NAME, NULL);
    g_string_append_printf(line, "%s && WANDB_MODE=${WANDB_MODE:-disabled} ", command);
    put_variable(line, "WANDB_SWEEP_PARAM_PATH", path);
}

static char *make_line(const Experiment *experiment, const TrialRecord *record, bool is_for_here)
{
    /* Not the trial's own folder, where a rerun would overwrite the model that won. */
    g_autofree char *folder = g_strdup_printf("%s/reruns/%u", experiment->folder, record->id);
    g_autofree char *checkpoint = trial_checkpoint_path(folder);
    TrialPlace place = {record->id, folder, .checkpoint_dir = checkpoint, .is_shown = true};
    json_t *gpus = json_loads(record->gpus, 0, NULL);
    place.n_gpus = json_array_size(gpus);
    json_decref(gpus);
    /* Nobody reads its metrics, so it needs no hooks, which would make the line very long. */
    Spec plain = *experiment->spec;
    plain.uses_wandb = false;
    plain.tensorboard = NULL;
    g_auto(GStrv) words = render_command(&plain, record->point, &place);
    g_autofree char *command = envvar_shell_line(words, &plain);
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
    g_auto(GStrv) files = render_files(&plain, record->point, &place);
    g_autofree char *own_folder = trial_folder_path(experiment->folder, record->id);
    if (names_variables || files || experiment->spec->uses_wandb || strstr(command, "/reruns/"))
        put_step(line, (const char *[]){"mkdir", "-p", checkpoint, NULL});
    put_files(line, files, own_folder, folder);
    if (experiment->spec->uses_wandb)
        put_wandb_file(line, experiment->spec, record->point, folder);
    if (names_variables) {
        g_string_append_printf(line, "BESOM_TRIAL=%u ", record->id);
        put_variable(line, "BESOM_TRIAL_DIR", folder);
        put_variable(line, "BESOM_CHECKPOINT_DIR", checkpoint);
    }
    if (names_variables || !render_passes_all(experiment->spec)) {
        g_autofree char *params = render_params_json(&experiment->spec->space, record->point);
        put_variable(line, "BESOM_PARAMS", params);
    }
    put_script_variables(line, &plain, record->point, &place);
    return g_string_free(g_string_append(line, command), FALSE);
}

/* Each is within single quotes. */
static gboolean spell_control_cb(const GMatchInfo *match, GString *out, void *data G_GNUC_UNUSED)
{
    g_autofree char *bytes = g_match_info_fetch(match, 0);
    g_string_append(out, "'\"$(printf '");
    for (const char *at = bytes; *at; at++)
        g_string_append_printf(out, "\\%03o", (guchar)*at);
    g_string_append(out, "')\"'");
    return FALSE;
}

char *command_line_of(const Experiment *experiment, const TrialRecord *record, bool is_for_here)
{
    g_autofree char *line = make_line(experiment, record, is_for_here);
    g_autoptr(GRegex) control =
        g_regex_new("[\\x01-\\x08\\x0b-\\x1f\\x7f]|\\xc2[\\x80-\\x9f]", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(control, line, -1, 0, 0, spell_control_cb, NULL, NULL);
}
