#include "trial/layout.h"

#include <math.h>

double folder_created_unix_s(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, CREATED_NAME, NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtod(text, NULL) : NAN;
}

char *trial_folder_path(const char *folder, guint trial)
{
    return g_strdup_printf("%s/" TRIALS_NAME "/%u", folder, trial);
}

char *trial_log_path(const char *trial_folder)
{
    return g_strconcat(trial_folder, "/output.log", NULL);
}

char *trial_checkpoint_path(const char *trial_folder)
{
    return g_strconcat(trial_folder, "/checkpoint", NULL);
}
