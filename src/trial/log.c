#include "trial/log.h"

#include "base/text.h"
#include "trial/layout.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The line has a fixed width, so the tail always starts at the same offset. */
#define GAP_OPENING "\n[besom: "
#define GAP_CLOSING " bytes are left out here]\n"
enum {
    GAP_DIGITS = 16,
    GAP_BYTES = sizeof(GAP_OPENING GAP_CLOSING) - 1 + GAP_DIGITS,
    TAIL_OFFSET = LOG_HEAD_BYTES + GAP_BYTES,
    LAST_LINES_BYTES = 16384,
};

/* Gives `if_short` for a file that ends before the line would, as it does in the midst of a cut. */
static gint64 read_left_out(int fd, gint64 if_short)
{
    char line[GAP_BYTES + 1] = "";
    if (pread(fd, line, GAP_BYTES, LOG_HEAD_BYTES) != GAP_BYTES)
        return if_short;
    if (!g_str_has_prefix(line, GAP_OPENING) || !g_str_has_suffix(line, GAP_CLOSING))
        return 0;
    return strtoll(line + strlen(GAP_OPENING), NULL, 10);
}

/* Nothing is overwritten in place, or a follower could read on from new bytes into old ones. */
static void cut_middle(TrialLog *log)
{
    gint64 earlier = read_left_out(log->fd, 0);
    gint64 tail_from = log->size - LOG_TAIL_BYTES;
    gint64 left_out = earlier + tail_from - (earlier ? TAIL_OFFSET : LOG_HEAD_BYTES);

    size_t size = GAP_BYTES + LOG_TAIL_BYTES;
    g_autofree char *end = g_malloc(size);
    snprintf(end, size, GAP_OPENING "%*" G_GINT64_FORMAT GAP_CLOSING, GAP_DIGITS, left_out);
    if (pread(log->fd, end + GAP_BYTES, LOG_TAIL_BYTES, tail_from) == LOG_TAIL_BYTES &&
        ftruncate(log->fd, LOG_HEAD_BYTES) == 0) {
        gssize written = pwrite(log->fd, end, size, LOG_HEAD_BYTES);
        log->size = LOG_HEAD_BYTES + MAX(written, 0);
    }
}

bool trial_log_open(TrialLog *log, const char *path)
{
    log->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    log->size = log->fd < 0 ? 0 : lseek(log->fd, 0, SEEK_END);
    return log->fd >= 0;
}

void trial_log_append(TrialLog *log, const char *bytes, size_t size)
{
    if (log->size + (gint64)size > LOG_BYTES_MAX)
        cut_middle(log);
    if (log->size + (gint64)size > LOG_BYTES_MAX)
        return;
    gssize written = pwrite(log->fd, bytes, size, log->size);
    log->size += MAX(written, 0);
}

void trial_log_close(TrialLog *log)
{
    if (log->fd >= 0)
        close(log->fd);
    log->fd = -1;
}

static void follow_cuts(LogCursor *cursor, gint64 left_out)
{
    if (left_out != cursor->left_out && cursor->offset > LOG_HEAD_BYTES) {
        gint64 moved_by = left_out - cursor->left_out - (cursor->left_out ? 0 : GAP_BYTES);
        gint64 offset = cursor->offset - moved_by;
        cursor->offset = offset >= TAIL_OFFSET ? offset : LOG_HEAD_BYTES;
    }
    cursor->left_out = left_out;
}

LogCursor trial_log_cursor_before_end(int fd, gint64 size)
{
    gint64 left_out = read_left_out(fd, 0), end = lseek(fd, 0, SEEK_END);
    return (LogCursor){MAX(end - size, 0), left_out};
}

gssize trial_log_read(int fd, LogCursor *cursor, char *buffer, size_t size)
{
    gint64 before, after = read_left_out(fd, -1);
    gssize got;
    do { /* again if a cut came between, which moves the bytes */
        before = after;
        if (before >= 0)
            follow_cuts(cursor, before);
        got = pread(fd, buffer, size, cursor->offset);
        after = read_left_out(fd, -1);
    } while (after != before);
    cursor->offset += MAX(got, 0);
    return got;
}

static char *read_end(const char *path)
{
    char *end = g_malloc0(LAST_LINES_BYTES + 1);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return end;
    off_t from = lseek(fd, 0, SEEK_END) - LAST_LINES_BYTES;
    gssize got = pread(fd, end, LAST_LINES_BYTES, MAX(from, 0));
    close(fd);
    for (gssize i = 0; i < got; i++)
        if (end[i] == '\0' || end[i] == '\t')
            end[i] = ' ';
    return end;
}

char **trial_log_last_lines(const char *path, guint n_lines)
{
    g_autofree char *end = read_end(path);
    g_auto(GStrv) lines = g_strsplit(end, "\n", -1);

    GPtrArray *last = g_ptr_array_new();
    for (guint i = g_strv_length(lines); i-- > 0 && last->len < n_lines;) {
        g_autofree char *shown = text_as_shown(lines[i]);
        if (*shown)
            g_ptr_array_insert(last, 0, g_steal_pointer(&shown));
    }
    g_ptr_array_add(last, NULL);
    return (char **)g_ptr_array_free(last, FALSE);
}

static const char *find_attempt(const char *log, size_t size, guint first, guint *latest)
{
    const char *found = first == 1 ? log : NULL, *opening = "[besom: attempt ";
    for (const char *at = log; (at = memmem(at, log + size - at, opening, strlen(opening)));) {
        char *end = NULL;
        guint number = strtoul(at + strlen(opening), &end, 10);
        at = end + strspn(end, "]\n");
        *latest = MAX(*latest, number);
        found = number >= first && !found ? at : found;
    }
    return found;
}

GBytes *trial_log_read_attempt(const char *trial_folder, guint first, guint *latest, gint64 *offset)
{
    g_autofree char *path = trial_log_path(trial_folder), *log = NULL;
    gsize size = 0;
    const char *begins = g_file_get_contents(path, &log, &size, NULL)
                             ? find_attempt(log, size, first, latest)
                             : NULL;
    if (!begins)
        return NULL;
    *offset = begins - log;
    return g_bytes_new_with_free_func(begins, size - *offset, g_free, g_steal_pointer(&log));
}
