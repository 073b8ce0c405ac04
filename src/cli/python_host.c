#include "cli/python_host.h"

#include "outpost/outpost.h"
#include "store/home.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

bool python_host_is_calling(const Call *call)
{
    return call_flag(call, "caller");
}

bool python_host_admit(const Call *call, const Spec *spec, GError **error)
{
    guint caller;
    if (!call_count(call_flag(call, "caller"), "--caller", &caller, error))
        return false;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != (pid_t)caller)
        return fail(error, ERROR_FAILED, "the process that called besom.tune is gone");
    if (spec_is_remote(spec) || outpost_is_needed(spec) || spec->backend.image)
        return fail(error, ERROR_MISTAKE,
                    "a function runs only in this machine's Python, which has what it imports; "
                    "for `backend`, `cluster` or `image`, put it in a script for `besom run`");
    return true;
}

/* It may hold whatever the function could see, so it is for its owner alone. */
bool python_host_keep_function(const Call *call, const char *folder, GError **error)
{
    guint fd;
    const char *number = call_flag(call, "function-fd");
    if (!call_count(number ? number : "", "--function-fd", &fd, error))
        return false;
    g_autoptr(GMappedFile) pickle = g_mapped_file_new_from_fd((int)fd, FALSE, error);
    close((int)fd);
    g_autofree char *path = g_build_filename(folder, FUNCTION_NAME, NULL);
    return pickle && g_file_set_contents_full(path, g_mapped_file_get_contents(pickle),
                                              (gssize)g_mapped_file_get_length(pickle),
                                              G_FILE_SET_CONTENTS_DURABLE, 0600, error);
}
