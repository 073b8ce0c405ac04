/* A trial's output, piece by piece. */
#include "web/routes.h"

#include "base/json.h"
#include "outpost/outpost.h"
#include "trial/layout.h"
#include "trial/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 256 << 10, CHARACTER_BYTES_MAX = 4 };

static bool read_cursor(Exchange *exchange, const char *text, LogCursor *cursor)
{
    const gint64 most = G_MAXINT64 / 4;
    g_auto(GStrv) parts = g_strsplit(text, ".", 2);
    return (g_strv_length(parts) == 2 &&
            g_ascii_string_to_signed(parts[0], 10, 0, most, &cursor->offset, NULL) &&
            g_ascii_string_to_signed(parts[1], 10, 0, most, &cursor->left_out, NULL)) ||
           exchange_refuse(exchange, HTTP_BADREQUEST, "cursor: send back that of the last reply");
}

/* A trial can write in its own folder, so no link there is followed. -1 with errno set. */
static int open_log(const Experiment *experiment, guint trial)
{
    g_autofree char *real = realpath(experiment->folder, NULL);
    g_autofree char *folder = trial_folder_path(real ? real : "", trial);
    g_autofree char *path = trial_log_path(folder);
    g_autofree char *target = realpath(path, NULL);
    if (target && !g_str_equal(target, path))
        errno = ELOOP;
    return g_strcmp0(target, path) ? -1
                                   : open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

/* The bytes at the end that begin a character and wait for the rest of it. */
static gssize count_unfinished(const char *bytes, gssize size)
{
    for (gssize count = 1; count < CHARACTER_BYTES_MAX && count <= size; count++)
        if ((guchar)bytes[size - count] >= 0xc0)
            return g_utf8_get_char_validated(bytes + size - count, count) == (gunichar)-2 ? count
                                                                                          : 0;
    return 0;
}

static void put_piece(Exchange *exchange, int fd, LogCursor cursor, bool has_skipped)
{
    g_autofree char *bytes = g_malloc(PIECE_BYTES);
    gssize size = fd < 0 ? 0 : trial_log_read(fd, &cursor, bytes, PIECE_BYTES);
    if (size < 0) {
        error_set_errno(&exchange->error, "cannot read the log of trial %u", exchange->trial);
        return;
    }
    gssize unfinished = count_unfinished(bytes, size);
    g_autofree char *text = g_utf8_make_valid(bytes, size - unfinished);
    GString *out = g_string_append_c(exchange->reply, '{');
    json_put_text_at(out, "text", text);
    g_string_append_printf(out, ", \"cursor\": \"%" G_GINT64_FORMAT ".%" G_GINT64_FORMAT "\"",
                           cursor.offset - unfinished, cursor.left_out);
    json_put_bool_at(out, "skipped", has_skipped);
    g_string_append_c(out, '}');
}

void route_log(Exchange *exchange, const Experiment *experiment)
{
    const char *given = exchange_text(exchange, "cursor");
    LogCursor cursor = {0};
    g_autoptr(TrialRecord) record = route_find_trial(exchange, experiment);
    if (!record || (given && !read_cursor(exchange, given, &cursor)))
        return;
    outpost_fetch_log(experiment->folder, record->id);
    int fd = open_log(experiment, record->id);
    if (fd < 0 && errno == ELOOP) {
        exchange_refuse(exchange, HTTP_FORBIDDEN,
                        "the log of trial %u is a link, which is not followed", record->id);
    } else if (fd < 0 && errno != ENOENT) {
        error_set_errno(&exchange->error, "cannot open the log of trial %u", record->id);
    } else {
        if (!given && fd >= 0)
            cursor = trial_log_cursor_before_end(fd, PIECE_BYTES);
        put_piece(exchange, fd, cursor, !given && cursor.offset > 0);
    }
    if (fd >= 0)
        close(fd);
}
