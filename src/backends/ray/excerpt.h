/* Picks a trial's new output from the last lines of its job's log. It does no I/O.
 *
 * Ray serves a log only whole or by its last lines. (Its streams are no way out: each takes one of
 * the dashboard's 100 places, and keeps it after the reader has left.) So the job puts numbered
 * marks in the log, "\x1eNAME 7\n", and a place in it is a mark and the bytes after that. Output
 * begins at mark 0 and ends at "\x1eNAME end VERDICT\n". What is outside them is Ray's own. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    void (*on_output)(void *user, const char *bytes, size_t size);
    void *user;
    char *verdict;  /* NULL until the end is read */
    bool has_begun; /* mark 0 was read */
    bool has_news;  /* in the latest read */

    /* Private. */
    char *prefix;
    guint64 mark, bytes, lines; /* the place: what was passed on since that mark */
    guint64 lines_spare, lines_new;
    GString *unread;
    guint64 skip;
    bool is_last, is_placed, doubts, is_held;
} Excerpt;

void excerpt_init(Excerpt *excerpt, const char *name,
                  void (*on_output)(void *, const char *, size_t), void *user);
void excerpt_clear(Excerpt *excerpt);

/* Begins a read, and returns how many lines to ask for, or -1 for all. `is_last`: the job has
 * ended. `has_died`: its supervisor has, so the log may end with Ray's words on that. */
gint64 excerpt_begin(Excerpt *excerpt, bool is_last, bool has_died);
void excerpt_feed(Excerpt *excerpt, const char *bytes, size_t size);
/* After a whole reply. False if it did not reach back far enough, as the next will try to. */
bool excerpt_finish(Excerpt *excerpt);
