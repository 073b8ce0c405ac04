#include "store/home.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/database.h"
#include "trial/layout.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static const char *chosen_home(void)
{
    const char *chosen = g_getenv("BESOM_HOME");
    return chosen && *chosen ? chosen : NULL;
}

char *home_path(void)
{
    const char *chosen = chosen_home();
    g_autofree char *here = g_get_current_dir();
    return g_canonicalize_filename(chosen ? chosen : "besom-runs", here);
}

static bool make_home(const char *home, GError **error)
{
    if (g_file_test(home, G_FILE_TEST_IS_DIR))
        return true;
    if (g_mkdir_with_parents(home, 0777) != 0)
        return fail_errno(error, "cannot make %s (BESOM_HOME chooses another place)", home);
    g_autofree char *ignore = g_build_filename(home, ".gitignore", NULL);
    if (!chosen_home())
        g_file_set_contents_full(ignore, "*\n", -1, G_FILE_SET_CONTENTS_NONE, 0666, NULL);
    return true;
}

/* What a run leaves when it is killed before its first trial: nothing but a store with no result.
 */
static bool is_stillborn(const char *folder)
{
    g_autofree char *trials = g_build_filename(folder, TRIALS_NAME, NULL);
    g_autoptr(GDir) begun = g_dir_open(trials, 0, NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    if (!entries || (begun && g_dir_read_name(begun)))
        return false;
    for (const char *name; (name = g_dir_read_name(entries));)
        if (!g_regex_match_simple("^(lock|trials|created\\..*|has-jobs.*|function\\.pickle.*|"
                                  "(live|draft|results)\\.db.*)$",
                                  name, 0, 0))
            return false;
    return true;
}

static void remove_entries(const char *folder, const char *except)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_strcmp0(name, except) != 0)
            g_remove(path);
    }
}

static bool fail_taken(const char *folder, GError **error)
{
    g_autofree char *resume = text_besom_line("resume", strrchr(folder, '/') + 1);
    return fail(error, ERROR_MISTAKE,
                "%s already exists; go on with `%s`, or choose another --name", folder, resume);
}

bool home_clear(const char *folder, GError **error)
{
    if (!isnan(folder_created_unix_s(folder)))
        return fail_taken(folder, error);
    remove_entries(folder, "lock");
    return true;
}

char *home_make(const char *name, bool may_number, GError **error)
{
    g_autofree char *home = home_path();
    if (!make_home(home, error))
        return NULL;
    g_autofree char *folder = g_build_filename(home, name, NULL);
    for (guint number = 2; mkdir(folder, 0777) != 0; number++) {
        if (errno != EEXIST) {
            error_set_errno(error, "cannot make %s (BESOM_HOME chooses another place)", folder);
            return NULL;
        }
        if (!may_number)
            return is_stillborn(folder) || fail_taken(folder, error) ? g_steal_pointer(&folder)
                                                                     : NULL;
        g_free(folder);
        folder = g_strdup_printf("%s/%s-%u", home, name, number);
    }
    return g_steal_pointer(&folder);
}

/* The newest experiment must be the last one made, even if the clock has been set back. */
static double next_created(void)
{
    static const double STEP_S = 1e-3;
    g_autoptr(GPtrArray) folders = home_list();
    double latest = folders->len ? folder_created_unix_s(folders->pdata[folders->len - 1]) : 0;
    return fmax(clock_unix_s(), latest + STEP_S);
}

bool home_announce(const char *folder, GError **error)
{
    g_autofree char *trials = g_build_filename(folder, TRIALS_NAME, NULL);
    g_autofree char *path = g_build_filename(folder, CREATED_NAME, NULL);
    g_autofree char *text = g_strdup_printf("%.6f\n", next_created());
    /* Whole or not at all, without waiting for the disk. */
    GFileSetContentsFlags how = G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING;
    return (mkdir(trials, 0777) == 0 || fail_errno(error, "cannot make %s", trials)) &&
           g_file_set_contents_full(path, text, -1, how, 0666, error);
}

void home_unmake(const char *folder)
{
    remove_entries(folder, NULL);
    rmdir(folder);
}

bool home_is_published(const char *folder)
{
    g_autofree char *live = g_build_filename(folder, LIVE_NAME, NULL);
    return access(live, F_OK) != 0;
}

typedef struct {
    char *folder;
    double created;
} Entry;

static int compare_age(const void *a, const void *b)
{
    double difference = ((const Entry *)a)->created - ((const Entry *)b)->created;
    return (difference > 0) - (difference < 0);
}

GPtrArray *home_list(void)
{
    g_autofree char *home = home_path();
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_autoptr(GDir) names = g_dir_open(home, 0, NULL);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        Entry entry = {.folder = g_build_filename(home, name, NULL)};
        entry.created = folder_created_unix_s(entry.folder);
        if (isnan(entry.created))
            g_free(entry.folder);
        else
            g_array_append_val(entries, entry);
    }
    g_array_sort(entries, compare_age);
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < entries->len; i++)
        g_ptr_array_add(folders, g_array_index(entries, Entry, i).folder);
    return folders;
}

char *home_find(const char *name, GError **error)
{
    g_autofree char *home = home_path();
    if (name) {
        /* A path is welcome too: it is what a shell completes. */
        g_autofree char *folder = g_canonicalize_filename(name, strchr(name, '/') ? NULL : home);
        if (!isnan(folder_created_unix_s(folder)))
            return g_steal_pointer(&folder);
    }
    g_autoptr(GPtrArray) folders = home_list();
    if (folders->len == 0) {
        error_set(error, ERROR_MISTAKE,
                  "there are no experiments in %s; start one with `besom run`, go to the folder "
                  "where it was started, or set BESOM_HOME",
                  home);
        return NULL;
    }
    if (!name)
        return g_ptr_array_steal_index(folders, folders->len - 1);

    g_autofree const char **names = g_new0(const char *, folders->len + 1);
    for (guint i = 0; i < folders->len; i++)
        names[i] = strrchr(folders->pdata[i], '/') + 1;
    g_autofree char *hint = text_did_you_mean(name, names);
    error_set(error, ERROR_MISTAKE, "there is no experiment '%s' in %s%s", name, home,
              *hint ? hint : "; `besom list` shows those there are");
    return NULL;
}

char *home_checkpoint_folder(const char *folder, guint trial)
{
    g_autofree char *trial_folder = trial_folder_path(folder, trial);
    return trial_checkpoint_path(trial_folder);
}
