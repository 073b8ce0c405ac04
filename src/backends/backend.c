#include "backends/backend.h"

Launch launch_copy(const Launch *launch)
{
    Launch copy = *launch;
    copy.command = g_strdupv(launch->command);
    copy.variables = g_strdupv(launch->variables);
    copy.files = g_strdupv(launch->files);
    copy.folder = g_strdup(launch->folder);
    return copy;
}

void launch_clear(Launch *copy)
{
    g_strfreev(copy->command);
    g_strfreev(copy->variables);
    g_strfreev(copy->files);
    g_free((char *)copy->folder);
}
