#include "backends/container/removal.h"

#include "keeper/mark.h"

#include <math.h>

static bool call_on(const Removal *removal, RuntimeCall call, const char *const *names,
                    GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const char *const *word = call.words; *word; word++)
        g_strv_builder_add(builder, *word);
    for (; *names; names++)
        g_strv_builder_add(builder, *names);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    call.words = (const char **)words;
    call.hurry_fd = removal->hurry_fd;
    g_autofree char *answer = runtime_call(removal->program, call, error);
    return answer;
}

/* Some versions fail on a container that is gone already, so after a failure the list decides. */
static bool remove_all(const Removal *removal, const char *const *names, GError **error)
{
    g_autoptr(GError) trouble = NULL;
    if (call_on(removal, (RuntimeCall){.words = WORDS("rm", "--force", "--volumes")}, names,
                &trouble))
        return true;
    g_auto(GStrv) left = runtime_list(removal->program, removal->uid, removal->hurry_fd, NULL);
    for (; *names; names++)
        if (!left || g_strv_contains((const char **)left, *names))
            return fail(error, ERROR_FAILED, "cannot remove %s: %s", *names, trouble->message);
    return true;
}

bool removal_of_one(const Removal *removal, const char *name, GError **error)
{
    return remove_all(removal, WORDS(name), error);
}

bool removal_of_orphans(const Removal *removal, double grace_s, guint *n_removed, GError **error)
{
    g_auto(GStrv) all = runtime_list(removal->program, removal->uid, removal->hurry_fd, error);
    if (!all) {
        g_prefix_error(error, "%s cannot list the containers: ", removal->program);
        return false;
    }
    g_autofree const char **orphans = g_new0(const char *, g_strv_length(all) + 1);
    guint count = 0;
    for (char **name = all; *name; name++)
        if (mark_is_orphaned(*name, removal->uid))
            orphans[count++] = *name;
    if (count == 0)
        return true;

    g_autofree char *seconds = g_strdup_printf("%.0f", ceil(grace_s));
    if (grace_s > 0)
        call_on(removal, (RuntimeCall){WORDS("stop", "-t", seconds), .extra_s = grace_s}, orphans,
                NULL);
    if (!remove_all(removal, orphans, error))
        return false;
    *n_removed += count;
    return true;
}
