#include "cli/show/screen.h"

#include "cli/show/style.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { UNWRITTEN_BYTES_MAX = 4 << 20, COLUMNS_DEFAULT = 80, ROWS_DEFAULT = 24 };

struct Screen {
    GThread *thread; /* NULL if none could be had; the caller then writes */
    GMutex mutex;
    GCond wake;
    GString *lines, *frame;
    bool is_stale, is_closing, has_dropped;
    unsigned drawn_rows;
};

/* Called with the mutex held, which it lets go meanwhile. */
static void redraw(Screen *screen)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (screen->drawn_rows > 0 && style_is_terminal(stderr))
        g_string_printf(out, "\r\033[%uA\033[J", screen->drawn_rows);
    g_string_append(out, screen->lines->str);
    if (screen->has_dropped)
        g_string_append(out, "(lines are left out here; `besom trials` has every result)\n");
    g_string_append(out, screen->frame->str);
    screen->drawn_rows = 0;
    for (const char *at = screen->frame->str; *at; at++)
        screen->drawn_rows += *at == '\n';
    g_string_truncate(screen->lines, 0);
    screen->is_stale = screen->has_dropped = false;

    g_mutex_unlock(&screen->mutex);
    fputs(out->str, stderr);
    g_mutex_lock(&screen->mutex);
}

static void *redraw_until_closed(void *data)
{
    Screen *screen = data;
    g_mutex_lock(&screen->mutex);
    while (screen->is_stale || !screen->is_closing) {
        if (screen->is_stale)
            redraw(screen);
        else
            g_cond_wait(&screen->wake, &screen->mutex);
    }
    g_mutex_unlock(&screen->mutex);
    return NULL;
}

Screen *screen_new(void)
{
    Screen *screen = g_new(Screen, 1);
    *screen = (Screen){.lines = g_string_new(NULL), .frame = g_string_new(NULL)};
    g_mutex_init(&screen->mutex);
    g_cond_init(&screen->wake);
    screen->thread = g_thread_try_new("screen", redraw_until_closed, screen, NULL);
    return screen;
}

static void unlock_changed(Screen *screen)
{
    screen->is_stale = true;
    if (!screen->thread)
        redraw(screen);
    g_cond_signal(&screen->wake);
    g_mutex_unlock(&screen->mutex);
}

void screen_free(Screen *screen)
{
    g_mutex_lock(&screen->mutex);
    g_string_truncate(screen->frame, 0);
    screen->is_closing = true;
    unlock_changed(screen);
    if (screen->thread)
        g_thread_join(screen->thread);
    g_string_free(screen->lines, TRUE);
    g_string_free(screen->frame, TRUE);
    g_cond_clear(&screen->wake);
    g_mutex_clear(&screen->mutex);
    g_free(screen);
}

void screen_print(Screen *screen, const char *lines)
{
    g_mutex_lock(&screen->mutex);
    screen->has_dropped |= screen->lines->len > UNWRITTEN_BYTES_MAX;
    if (!screen->has_dropped)
        g_string_append(screen->lines, lines);
    unlock_changed(screen);
}

void screen_frame(Screen *screen, const char *lines)
{
    g_mutex_lock(&screen->mutex);
    if (g_str_equal(screen->frame->str, lines)) {
        g_mutex_unlock(&screen->mutex);
        return;
    }
    g_string_assign(screen->frame, lines);
    unlock_changed(screen);
}

bool screen_size(unsigned *columns, unsigned *rows)
{
    struct winsize size = {0};
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (!style_is_terminal(stderr) || (foreground > 0 && foreground != getpgrp()))
        return false;
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    *columns = size.ws_col ? size.ws_col : COLUMNS_DEFAULT;
    *rows = size.ws_row ? size.ws_row : ROWS_DEFAULT;
    return true;
}
