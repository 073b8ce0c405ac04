#include "backends/container/removal.h"

#include "base/clock.h"
#include "keeper/mark.h"

#include <math.h>
#include <string.h>

static const double MAKING_S_MAX = 30;
enum { MAKING_POLL_US = 50000 };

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

static bool is_making_an_orphan(pid_t pid, const char *uid)
{
    g_autofree char *name = process_find_word(pid, "cmdline", "--name=");
    return name && mark_is_orphaned(name, uid);
}

/* A runtime's `create` outlives its keeper, and what it makes is not listed until it is done. */
static bool await_making(const Removal *removal, GError **error)
{
    double until_s = clock_steady_s() + MAKING_S_MAX;
    g_autoptr(GArray) all = family_below(0);
    for (guint i = 0; i < all->len; i++) {
        pid_t pid = g_array_index(all, Process, i).pid;
        for (; is_making_an_orphan(pid, removal->uid); g_usleep(MAKING_POLL_US))
            if (clock_steady_s() > until_s)
                return fail(error, ERROR_FAILED, "process %d is still making a container", pid);
    }
    return true;
}

bool removal_of_orphans(const Removal *removal, double grace_s, guint *n_removed, GError **error)
{
    if (!await_making(removal, error))
        return false;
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
