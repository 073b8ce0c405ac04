#include "devices/cgroup.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

static char **read_split(const char *path, const char *separators)
{
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return g_strsplit_set(text ? text : "", separators, -1);
}

char **cgroup_folders(const char *controller)
{
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();
    g_auto(GStrv) lines = read_split("/proc/self/cgroup", "\n");
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3); /* number, controllers, group */
        if (g_strv_length(fields) < 3)
            continue;
        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
        if (*controllers && !g_strv_contains((const char *const *)controllers, controller))
            continue;
        /* In a container only the top of the group's path is there, as the mount's root. */
        for (char *group = fields[2];;) {
            g_autofree char *folder = g_build_filename("/sys/fs/cgroup", fields[1], group, NULL);
            g_strv_builder_add(folders, folder);
            char *last_slash = strrchr(group, '/');
            if (!last_slash)
                break;
            *last_slash = '\0';
        }
    }
    return g_strv_builder_end(folders);
}

double cgroup_number(const char *folder, const char *file, unsigned index)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    g_auto(GStrv) words = read_split(path, " \n");
    bool is_there = index < g_strv_length(words) && g_ascii_isdigit(*words[index]);
    return is_there ? g_ascii_strtod(words[index], NULL) : NAN;
}
