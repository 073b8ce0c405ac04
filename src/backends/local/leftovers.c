#include "backends/local/leftovers.h"

#include "backends/container/removal.h"
#include "base/text.h"
#include "keeper/mark.h"

#include <unistd.h>

bool leftovers_expect(const char *folder, const Runtime *runtime, GError **error)
{
    g_autofree char *path = g_build_filename(folder, LEFTOVERS_MARK_NAME, NULL);
    return g_file_set_contents(path, runtime->program, -1, error);
}

static bool remove_containers(const Spec *spec, const char *folder, const char *uid,
                              guint *n_removed, GError **error)
{
    g_autofree char *path = g_build_filename(folder, LEFTOVERS_MARK_NAME, NULL);
    g_autofree char *program = NULL;
    if (!g_file_get_contents(path, &program, NULL, NULL))
        return true;
    if (!removal_of_orphans(&(Removal){program, uid, 0}, spec->grace_s, n_removed, error)) {
        g_autoptr(GError) cause = g_steal_pointer(error);
        return fail(error, ERROR_FAILED,
                    "%s; when that is mended run `besom clean`, or if no container is left, "
                    "delete %s",
                    cause->message, path);
    }
    unlink(path);
    return true;
}

bool leftovers_end(const Spec *spec, const char *folder, const char *uid, char **removed,
                   GError **error)
{
    guint count = 0;
    bool is_clean = spec->backend.image ? remove_containers(spec, folder, uid, &count, error)
                                        : mark_end_orphans(uid, spec->grace_s, &count, error);
    if (count > 0 && spec->backend.image)
        *removed = g_strdup_printf("%u container%s", count, text_plural(count));
    else if (count > 0)
        *removed = g_strdup_printf("%u process%s", count, count == 1 ? "" : "es");
    return is_clean;
}
