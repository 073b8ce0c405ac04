#include "runner/clashes.h"

#include "base/clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

/* The folder may hold a data set, and the first trial is waiting. */
enum { FOLDERS_MAX = 256, ENTRIES_LISTED_MAX = 500, FILES_MAX = 4096, ENDING_BYTES = 64 };
static const double LISTING_S = 0.005;

typedef struct {
    guint64 starts; /* how many attempts had started by then */
    gint64 size;
    struct timespec modified;
    char ending[ENDING_BYTES];
} Write;

typedef struct {
    guint trial;
    guint64 start; /* its place among all starts */
} Running;

struct Clashes {
    const Spec *spec;
    char *home;
    ClashFound *found;
    void *data;
    int fd;
    struct event *readable;
    GHashTable *folders; /* watch to path */
    GHashTable *writes;  /* path to its last Write */
    GArray *running;     /* oldest first */
    guint64 starts;
    bool has_overlapped, is_done;
};

/* What a person edits during a run, and what tools keep for themselves. */
static bool is_no_output(const char *name)
{
    static const char *const endings[] = {
        "~",   ".py",  ".pyc", ".ipynb", ".sh", ".md",   ".yaml", ".yml",        ".toml", ".c",
        ".cc", ".cpp", ".h",   ".R",     ".jl", ".lock", ".swp",  "__pycache__", "venv",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_suffix(name, endings[i]))
            return true;
    return *name == '.' || *name == '#';
}

static bool watch_folder(Clashes *clashes, const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    if (g_hash_table_size(clashes->folders) >= FOLDERS_MAX || g_str_equal(absolute, clashes->home))
        return false;
    int watch =
        inotify_add_watch(clashes->fd, path, IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_ONLYDIR);
    return watch >= 0 &&
           g_hash_table_insert(clashes->folders, GINT_TO_POINTER(watch), g_strdup(path));
}

static void watch_tree(Clashes *clashes, const char *root)
{
    g_autoptr(GPtrArray) queue = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(queue, g_strdup(root));
    double until_s = clock_steady_s() + LISTING_S;
    for (guint i = 0; i < queue->len && (i == 0 || clock_steady_s() < until_s); i++) {
        DIR *listing = watch_folder(clashes, queue->pdata[i]) ? opendir(queue->pdata[i]) : NULL;
        if (!listing)
            continue;
        const struct dirent *entry;
        for (int listed = 0; listed < ENTRIES_LISTED_MAX && (entry = readdir(listing)); listed++)
            if (entry->d_type == DT_DIR && !is_no_output(entry->d_name))
                g_ptr_array_add(queue, g_build_filename(queue->pdata[i], entry->d_name, NULL));
        closedir(listing);
    }
}

static bool read_ending(int fd, gint64 size, char ending[ENDING_BYTES])
{
    return pread(fd, ending, MIN(size, ENDING_BYTES), MAX(size - ENDING_BYTES, 0)) >= 0;
}

/* Notes the file's state in `now`, and tells whether what `before` knew of it was replaced rather
 * than added to. */
static bool is_rewritten(const char *path, const Write *before, Write *now)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    struct stat file;
    char at_old_end[ENDING_BYTES] = "";
    bool is_read = fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
                   read_ending(fd, file.st_size, now->ending) &&
                   (!before || read_ending(fd, before->size, at_old_end));
    close(fd);
    if (!is_read)
        return false;
    now->size = file.st_size;
    now->modified = file.st_mtim;
    if (!before || before->size == 0)
        return false;
    if (now->size == before->size)
        return memcmp(&now->modified, &before->modified, sizeof now->modified) != 0;
    return now->size < before->size || memcmp(at_old_end, before->ending, ENDING_BYTES) != 0;
}

/* A name with no number and no choice in it is the same for every trial. */
static bool may_be_one_trials(const Space *space, const char *path)
{
    for (const Param *param = space->params; param < space->params + space->n_params; param++)
        for (guint i = 0; param->kind == PARAM_CHOICE && i < param->n_choices; i++)
            if (strstr(path, param->choices[i].text))
                return true;
    return strpbrk(path, G_CSET_DIGITS);
}

static void on_written(Clashes *clashes, const char *path)
{
    const Write *before = g_hash_table_lookup(clashes->writes, path);
    if (!clashes->running->len || (!before && g_hash_table_size(clashes->writes) >= FILES_MAX))
        return;
    Write now = {.starts = clashes->starts};
    if (is_rewritten(path, before, &now) && before && clashes->has_overlapped) {
        bool has_new_writer = g_array_index(clashes->running, Running, 0).start > before->starts;
        if (has_new_writer || !may_be_one_trials(&clashes->spec->space, path)) {
            clashes->is_done = true;
            event_del(clashes->readable);
            clashes->found(clashes->data, path + strlen("./"));
        }
        now.starts = before->starts;
    }
    g_hash_table_insert(clashes->writes, g_strdup(path), g_memdup2(&now, sizeof now));
}

static void readable_cb(evutil_socket_t fd, short what G_GNUC_UNUSED, void *data)
{
    Clashes *clashes = data;
    _Alignas(struct inotify_event) char bytes[16384];
    ssize_t size = read(fd, bytes, sizeof bytes);
    for (ssize_t at = 0; at < size && !clashes->is_done;) {
        const struct inotify_event *event = (struct inotify_event *)(bytes + at);
        at += (ssize_t)sizeof *event + event->len;
        const char *folder = g_hash_table_lookup(clashes->folders, GINT_TO_POINTER(event->wd));
        if (!folder || !event->len || is_no_output(event->name))
            continue;
        g_autofree char *path = g_build_filename(folder, event->name, NULL);
        if (event->mask & IN_ISDIR)
            watch_tree(clashes, path);
        else if (!(event->mask & IN_CREATE))
            on_written(clashes, path);
    }
}

Clashes *clashes_watch(struct event_base *loop, const Spec *spec, const char *home,
                       ClashFound *found, void *data)
{
    int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (fd < 0)
        return NULL;
    Clashes *clashes = g_new(Clashes, 1);
    *clashes = (Clashes){
        .spec = spec,
        .home = g_strdup(home),
        .found = found,
        .data = data,
        .fd = fd,
        .readable = event_new(loop, fd, EV_READ | EV_PERSIST, readable_cb, clashes),
        .folders = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .writes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .running = g_array_new(FALSE, FALSE, sizeof(Running)),
    };
    event_add(clashes->readable, NULL);
    watch_tree(clashes, ".");
    return clashes;
}

void clashes_free(Clashes *clashes)
{
    if (!clashes)
        return;
    event_free(clashes->readable);
    close(clashes->fd);
    g_hash_table_unref(clashes->folders);
    g_hash_table_unref(clashes->writes);
    g_array_unref(clashes->running);
    g_free(clashes->home);
    g_free(clashes);
}

void clashes_on_started(Clashes *clashes, guint trial)
{
    if (!clashes)
        return;
    Running running = {trial, ++clashes->starts};
    g_array_append_val(clashes->running, running);
    clashes->has_overlapped |= clashes->running->len > 1;
}

void clashes_on_ended(Clashes *clashes, guint trial)
{
    if (!clashes)
        return;
    /* Its last writes must be judged while it still counts as running. */
    if (!clashes->is_done)
        readable_cb(clashes->fd, EV_READ, clashes);
    for (guint i = 0; i < clashes->running->len; i++)
        if (g_array_index(clashes->running, Running, i).trial == trial)
            g_array_remove_index(clashes->running, i);
}
