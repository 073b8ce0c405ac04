#include "base/dist.h"

#include <stdlib.h>

const char *const dist_parts[] = {DIST_PROGRAM, "libexec/besom", "share/besom", NULL};

static bool is_dist(const char *folder)
{
    g_autofree char *program = g_build_filename(folder, DIST_PROGRAM, NULL);
    g_autofree char *certificates = g_build_filename(folder, DIST_CERTIFICATES, NULL);
    return g_file_test(program, G_FILE_TEST_IS_REGULAR) &&
           g_file_test(certificates, G_FILE_TEST_IS_REGULAR);
}

/* `start`/`rest` without links or dots, if it is a self-contained build. */
static char *dist_at(const char *start, const char *rest)
{
    g_autofree char *folder = g_build_filename(start, rest, NULL);
    return is_dist(folder) ? realpath(folder, NULL) : NULL;
}

static char *dist_near_program(const char *relative)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = program ? g_path_get_dirname(program) : NULL;
    return folder ? dist_at(folder, relative) : NULL;
}

char *dist_own_folder(void)
{
    return dist_near_program("..");
}

static char *find_named(const char *named, GError **error)
{
    char *folder = dist_at(named, ".");
    if (!folder && !(folder = dist_at(named, DIST_NAME)))
        error_set(error, ERROR_MISTAKE,
                  "BESOM_DIST: %s is not the folder of a self-contained besom; run `./dev dist` in "
                  "besom's source, and name its build/dist",
                  named);
    return folder;
}

char *dist_find(GError **error)
{
    const char *named = g_getenv("BESOM_DIST");
    if (named && *named)
        return find_named(named, error);
    const char *const places[] = {"..", "dist/" DIST_NAME, "../dist/" DIST_NAME};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        char *folder = dist_near_program(places[i]);
        if (folder)
            return folder;
    }
    error_set(error, ERROR_MISTAKE,
              "this besom needs its system's libraries, so it cannot be sent to another machine; "
              "install the wheel, or run `./dev dist` in besom's source and set BESOM_DIST to its "
              "build/dist");
    return NULL;
}
