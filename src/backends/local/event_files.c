/* It polls, since the folder may not exist yet and may be on a network.
 *
 * In a folder that trials share, a file is the attempt's own only if its name has this host and the
 * id of one of the attempt's processes, and it was made after the attempt began. */
#include "backends/local/event_files.h"

#include "base/chore.h"
#include "keeper/family.h"
#include "metrics/board.h"
#include "spec/conventions/hooks.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEPTH_MAX = 8, FILES_MAX = 1024, READ_BYTES = 65536, READS_A_TURN_MAX = 64 };

static const double READ_INTERVAL_S = 0.05, SEARCH_INTERVAL_S = 0.2;
static const double SEARCH_SHARE_MAX = 0.02; /* of the time, however much the folder holds */

#define NAME_MARK ".tfevents."

typedef struct {
    char *path;
    BoardFile *scalars;
    off_t offset;
    bool was_growing, is_blamed;
} Followed;

struct EventFiles {
    Output *output;
    Board *board;
    char *folder, *writers_path;
    bool is_shared, is_overfull;
    GHashTable *settled; /* paths that are followed, or were there before */
    GHashTable *writers; /* the ids of the attempt's processes */
    GArray *followed;
    guint n_foreign; /* new files that could not be shown to be its own, at the last search */
    Chore searching;
    double read_at_s, search_at_s;
};

static void list_files(const EventFiles *files, const char *folder, guint depth, GPtrArray *paths)
{
    DIR *dir = depth <= DEPTH_MAX ? opendir(folder) : NULL;
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        bool is_unknown = entry->d_type == DT_UNKNOWN;
        bool is_events =
            (entry->d_type == DT_REG || is_unknown) && strstr(entry->d_name, NAME_MARK);
        if (entry->d_name[0] == '.' || !(is_events || is_unknown || entry->d_type == DT_DIR))
            continue;
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        if (!is_events)
            list_files(files, path, depth + 1, paths);
        else if (!g_hash_table_contains(files->settled, path))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    if (dir)
        closedir(dir);
}

/* A folder's own files come before those below it. */
static int compare_paths_cb(const void *a, const void *b)
{
    const char *first = *(char *const *)a, *second = *(char *const *)b;
    g_autofree char *first_folder = g_path_get_dirname(first);
    g_autofree char *second_folder = g_path_get_dirname(second);
    int order = strcmp(first_folder, second_folder);
    return order ? order : strcmp(first, second);
}

static GPtrArray *find_new_files(const EventFiles *files)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    list_files(files, files->folder, 0, paths);
    return paths;
}

EventFiles *event_files_begin(const Launch *launch, Output *output)
{
    if (!launch->events_folder)
        return NULL;
    EventFiles *files = g_new(EventFiles, 1);
    *files = (EventFiles){
        .output = output,
        .board = board_new(output_reader(output)),
        .folder = g_canonicalize_filename(launch->events_folder, NULL),
        .writers_path = g_build_filename(launch->folder, HOOKS_WRITERS_PATH, NULL),
        .is_shared = launch->shares_events_folder,
        .settled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .writers = g_hash_table_new(NULL, NULL),
        .followed = g_array_new(FALSE, FALSE, sizeof(Followed)),
    };
    unlink(files->writers_path);
    g_autoptr(GPtrArray) earlier = find_new_files(files);
    for (guint i = 0; i < earlier->len; i++)
        g_hash_table_add(files->settled, g_strdup(earlier->pdata[i]));
    return files;
}

static void add_writer(EventFiles *files, long pid)
{
    if (pid > 0)
        g_hash_table_add(files->writers, GINT_TO_POINTER(pid));
}

static void learn_writers(EventFiles *files)
{
    g_autofree char *text = NULL;
    g_file_get_contents(files->writers_path, &text, NULL, NULL);
    for (char *line = text, *end; line && (end = strchr(line, '\n')); line = end + 1)
        add_writer(files, strtol(line, NULL, 10));
    g_autoptr(GArray) family = family_list(NULL, NULL);
    for (guint i = 0; i < family->len; i++)
        add_writer(files, g_array_index(family, Process, i).pid);
}

/* events.out.tfevents.TIME.HOST.PID.N. A process that has gone may have left its id to another
 * trial's, so one that has the id now must be this attempt's too. */
static bool is_own(const EventFiles *files, const char *path)
{
    const char *stamp = strstr(strrchr(path, '/'), NAME_MARK) + strlen(NAME_MARK);
    g_autofree char *host = g_strconcat(".", g_get_host_name(), ".", NULL);
    const char *rest = stamp + strspn(stamp, G_CSET_DIGITS);
    if (!g_str_has_prefix(rest, host))
        return false;
    char *end;
    pid_t pid = (pid_t)strtol(rest + strlen(host), &end, 10);
    if ((*end && *end != '.') || !g_hash_table_contains(files->writers, GINT_TO_POINTER(pid)))
        return false;
    Process process;
    if (!process_look_up(pid, &process))
        return true;
    while (process.parent != getpid() && process.parent > 1)
        if (!process_look_up(process.parent, &process))
            return false; /* until the next search */
    return process.parent == getpid();
}

static void search(EventFiles *files)
{
    double began_s = clock_steady_s();
    g_autoptr(GPtrArray) paths = find_new_files(files);
    g_ptr_array_sort(paths, compare_paths_cb);
    if (files->is_shared && paths->len > 0)
        learn_writers(files);
    files->n_foreign = 0;
    for (guint i = 0; i < paths->len; i++) {
        if (files->is_shared && !is_own(files, paths->pdata[i])) {
            files->n_foreign++;
            continue;
        }
        if (files->followed->len == FILES_MAX) {
            files->is_overfull = true;
            break;
        }
        char *path = g_strdup(paths->pdata[i]);
        g_autofree char *folder = g_path_get_dirname(path);
        const char *name = g_str_equal(folder, files->folder) ? "" : strrchr(folder, '/') + 1;
        g_hash_table_add(files->settled, path);
        g_array_append_vals(
            files->followed,
            &(Followed){.path = path, .scalars = board_add_file(files->board, name)}, 1);
    }
    double rest_s = chore_rest_s(&files->searching, began_s, SEARCH_SHARE_MAX);
    files->search_at_s = began_s + fmax(SEARCH_INTERVAL_S, rest_s);
}

/* False if there may be more. */
static bool read_file(EventFiles *files, Followed *file, guint reads_max)
{
    Events *events = board_file_events(file->scalars);
    guint8 bytes[READ_BYTES];
    guint n_reads = 0;
    int fd = events->is_lost ? -1 : open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    for (gssize size; fd >= 0 && !events->is_lost && n_reads < reads_max &&
                      (size = pread(fd, bytes, sizeof bytes, file->offset)) > 0;
         n_reads++) {
        events_feed(events, bytes, size);
        file->offset += size + (off_t)events->to_skip;
        events->to_skip = 0;
    }
    if (fd >= 0)
        close(fd);
    /* What was held counts once the file has stayed the same for a turn. */
    if (n_reads == 0)
        board_file_release(file->scalars);
    if (n_reads > 0 || file->was_growing)
        output_on_logged(files->output);
    file->was_growing = n_reads > 0;
    if ((events->is_lost || events->n_damaged) && !file->is_blamed) {
        g_autofree char *remark = g_strconcat(file->path, " is damaged; values are missing", NULL);
        output_remark(files->output, remark);
        file->is_blamed = true;
    }
    return n_reads < reads_max;
}

double event_files_deadline_s(const EventFiles *files)
{
    return files ? files->read_at_s : INFINITY;
}

void event_files_tend(EventFiles *files, pid_t leader)
{
    if (!files)
        return;
    add_writer(files, leader);
    if (clock_steady_s() < files->read_at_s)
        return;
    if (clock_steady_s() >= files->search_at_s)
        search(files);
    bool is_read = true;
    for (guint i = 0; i < files->followed->len; i++)
        is_read &= read_file(files, &g_array_index(files->followed, Followed, i), READS_A_TURN_MAX);
    files->read_at_s = clock_steady_s() + (is_read ? READ_INTERVAL_S : 0);
}

void event_files_end(EventFiles *files)
{
    if (!files)
        return;
    search(files);
    for (guint i = 0; i < files->followed->len; i++) {
        Followed *file = &g_array_index(files->followed, Followed, i);
        read_file(files, file, G_MAXUINT);
        board_file_release(file->scalars);
    }
    if (files->followed->len == 0) {
        g_autofree char *remark = g_strdup_printf(
            "%s in %s%s",
            files->n_foreign ? "no event file can be told to be this trial's" : "no new event file",
            files->folder, files->n_foreign ? "; have each write under {trial_dir}" : "");
        output_remark(files->output, remark);
    }
    if (files->is_overfull) {
        g_autofree char *remark = g_strdup_printf(
            "only %d of the event files in %s were read, so values may be missing; write fewer",
            FILES_MAX, files->folder);
        output_remark(files->output, remark);
    }
    board_free(files->board);
    g_array_unref(files->followed);
    g_hash_table_unref(files->settled);
    g_hash_table_unref(files->writers);
    g_free(files->folder);
    g_free(files->writers_path);
    g_free(files);
}
