/* A trial's output as one plain file of bounded size, which keeps its start and its end.
 *
 * When the file reaches LOG_BYTES_MAX, all between its first LOG_HEAD_BYTES and its last
 * LOG_TAIL_BYTES gives way to one line that says how much is left out. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { LOG_HEAD_BYTES = 4 << 20, LOG_TAIL_BYTES = 2 << 20, LOG_BYTES_MAX = 16 << 20 };

typedef struct {
    int fd;
    gint64 size;
} TrialLog;

/* Opens it for appending. False with errno set. */
bool trial_log_open(TrialLog *log, const char *path);
/* What cannot be written is dropped: a trial's result matters more than its log. */
void trial_log_append(TrialLog *log, const char *bytes, size_t size);
void trial_log_close(TrialLog *log);

/* A reader's place in a log that may be cut under it. Start from zeros. */
typedef struct {
    gint64 offset;
    gint64 left_out;
} LogCursor;

/* The place `size` bytes before the end, or the start. */
LogCursor trial_log_cursor_before_end(int fd, gint64 size);
/* As read(2), from `cursor` on. */
gssize trial_log_read(int fd, LogCursor *cursor, char *buffer, size_t size);

/* At most the last `n_lines` lines, as a terminal would have left them: no colours, and only the
 * last frame of a bar. Empty when there is no log. Free them with g_strfreev. */
char **trial_log_last_lines(const char *path, guint n_lines);

/* The log from where the output of attempt `first`, or else of a later one, begins; or NULL. That
 * place is `*offset`. Raises `latest` to the last attempt that the log has. */
GBytes *trial_log_read_attempt(const char *trial_folder, guint first, guint *latest,
                               gint64 *offset);
