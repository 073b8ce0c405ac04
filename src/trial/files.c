#include "trial/files.h"

#include "base/file.h"
#include "base/text.h"

static bool is_folder(const char *name)
{
    return g_str_has_suffix(name, "/");
}

bool trial_files_write(char *const *files, const char *folder, GError **error)
{
    for (; files && *files; files += 2) {
        g_autofree char *path = g_build_filename(folder, files[0], NULL);
        if (is_folder(path) ? g_mkdir_with_parents(path, 0777) != 0
                            : !file_replace_unsynced(path, files[1]))
            return fail_errno(error, "cannot write %s", path);
    }
    return true;
}

char *trial_file_command(char *const *files, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, files[0], NULL);
    if (is_folder(path))
        return text_shell_line((const char *[]){"mkdir", "-p", path, NULL});
    g_autoptr(GString) escaped = g_string_new(NULL);
    for (const char *at = files[1]; *at; at++) {
        if (*at == '\\' || *at == '\n')
            g_string_append(escaped, *at == '\n' ? "\\n" : "\\\\");
        else if (g_ascii_iscntrl(*at))
            g_string_append_printf(escaped, "\\0%03o", *at);
        else
            g_string_append_c(escaped, *at);
    }
    g_autofree char *content = g_shell_quote(escaped->str);
    g_autofree char *target = text_shell_line((const char *[]){path, NULL});
    return g_strdup_printf("printf %%b %s >%s", content, target);
}
