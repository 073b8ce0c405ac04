#include "backends/ray/excerpt.h"

#include <string.h>

enum { LINES_SPARE_MIN = 16, LINES_SPARE_KEPT = 256, LINES_SPARE_MAX = 1 << 20, MISS_GROWTH = 4 };
enum { MARK_BYTES_MAX = 1024, UNMARKED_BYTES_MAX = 1 << 17 };

/* How Ray's note on a supervisor's death begins. It comes just after the job is marked as failed,
 * so if the job still runs at the next read, the words were the trial's own. */
static const char *const obituaries[] = {"Job supervisor actor died: ",
                                         "Unexpected error occurred: "};

void excerpt_init(Excerpt *excerpt, const char *name,
                  void (*on_output)(void *, const char *, size_t), void *user)
{
    *excerpt = (Excerpt){on_output, user, .prefix = g_strdup_printf("\x1e%s ", name),
                         .lines_spare = LINES_SPARE_MIN, .unread = g_string_new(NULL)};
}

void excerpt_clear(Excerpt *excerpt)
{
    g_free(excerpt->verdict);
    g_free(excerpt->prefix);
    g_string_free(excerpt->unread, TRUE);
}

gint64 excerpt_begin(Excerpt *excerpt, bool is_last, bool has_died)
{
    g_string_truncate(excerpt->unread, 0);
    excerpt->doubts = is_last ? has_died : !excerpt->is_held;
    excerpt->is_last = is_last;
    excerpt->is_placed = excerpt->is_held = excerpt->has_news = false;
    excerpt->lines_new = 0;
    return excerpt->has_begun && excerpt->lines_spare < LINES_SPARE_MAX
               ? (gint64)(excerpt->lines + excerpt->lines_spare)
               : -1;
}

static void pass_on(Excerpt *excerpt, const char *bytes, size_t size)
{
    if (!excerpt->is_placed || excerpt->is_held)
        return;
    size_t old = MIN(excerpt->skip, size);
    excerpt->skip -= old;
    bytes += old;
    size -= old;
    for (size_t i = 0; excerpt->doubts && i < G_N_ELEMENTS(obituaries); i++) {
        const char *found = memmem(bytes, size, obituaries[i], strlen(obituaries[i]));
        excerpt->is_held |= found != NULL;
        size = found ? (size_t)(found - bytes) : size;
    }
    for (size_t i = 0; i < size; i++) {
        excerpt->lines += bytes[i] == '\n';
        excerpt->lines_new += bytes[i] == '\n';
    }
    excerpt->bytes += size;
    excerpt->has_news |= size > 0;
    if (size > 0)
        excerpt->on_output(excerpt->user, bytes, size);
}

static void on_mark(Excerpt *excerpt, const char *text)
{
    if (!g_str_has_prefix(text, "end ")) {
        guint64 number = g_ascii_strtoull(text, NULL, 10);
        if (excerpt->is_placed)
            excerpt->bytes = excerpt->lines = 0;
        else if (number != excerpt->mark)
            return;
        excerpt->mark = number;
        excerpt->skip = excerpt->bytes;
        excerpt->is_placed = excerpt->has_begun = true;
    } else if (excerpt->is_placed || !excerpt->has_begun) {
        excerpt->verdict = g_strdup(text + strlen("end "));
    }
}

/* Takes all of `unread` that cannot turn out to be the start of a mark. */
static void digest(Excerpt *excerpt, bool is_reply_over)
{
    const char *at = excerpt->unread->str, *end = at + excerpt->unread->len;
    size_t prefix_size = strlen(excerpt->prefix);
    while (at < end && !excerpt->verdict && !excerpt->is_held) {
        const char *mark = memmem(at, end - at, excerpt->prefix, prefix_size);
        const char *newline = mark ? memchr(mark, '\n', MIN(end - mark, MARK_BYTES_MAX)) : NULL;
        if (mark && !newline && end - mark >= MARK_BYTES_MAX) { /* it only looked like one */
            pass_on(excerpt, at, mark + 1 - at);
            at = mark + 1;
        } else if (newline) {
            pass_on(excerpt, at, mark - at);
            g_autofree char *text = g_strndup(mark + prefix_size, newline - mark - prefix_size);
            if (!excerpt->is_held)
                on_mark(excerpt, text);
            at = newline + 1;
        } else {
            const char *last = mark ? mark : memrchr(at, *excerpt->prefix, end - at);
            bool may_be_mark =
                mark || (last && !(is_reply_over && excerpt->is_last) &&
                         !memcmp(last, excerpt->prefix, MIN((size_t)(end - last), prefix_size)));
            const char *stop = may_be_mark ? last : end;
            /* Waiting for the next mark keeps Ray's words in one piece. */
            if (!is_reply_over && stop - at < UNMARKED_BYTES_MAX)
                break;
            pass_on(excerpt, at, stop - at);
            at = stop;
            break;
        }
    }
    g_string_erase(excerpt->unread, 0,
                   excerpt->verdict || excerpt->is_held ? -1 : at - excerpt->unread->str);
}

void excerpt_feed(Excerpt *excerpt, const char *bytes, size_t size)
{
    g_string_append_len(excerpt->unread, bytes, (gssize)size);
    digest(excerpt, false);
}

bool excerpt_finish(Excerpt *excerpt)
{
    digest(excerpt, true);
    g_string_free(excerpt->unread, TRUE); /* thousands of jobs must not each keep a large one */
    excerpt->unread = g_string_new(NULL);
    bool was_whole = !excerpt->has_begun || excerpt->lines_spare >= LINES_SPARE_MAX;
    if (excerpt->is_placed || was_whole)
        excerpt->lines_spare = MAX(2 * excerpt->lines_new + LINES_SPARE_MIN,
                                   MIN(excerpt->lines_spare * 3 / 4, LINES_SPARE_KEPT));
    else
        excerpt->lines_spare *= MISS_GROWTH;
    return excerpt->is_placed || was_whole;
}
