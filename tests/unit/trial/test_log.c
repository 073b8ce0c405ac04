#include "trial/log.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_BYTES = 64, LINES_A_WRITE = 1024, WRITES = 700 };

static char *open_scratch(TrialLog *log)
{
    char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    g_assert_true(trial_log_open(log, path));
    return path;
}

static void write_numbered_lines(TrialLog *log, GString *all)
{
    size_t from = all->len;
    for (int i = 0; i < LINES_A_WRITE; i++)
        g_string_append_printf(all, "%*zu\n", LINE_BYTES - 1, all->len / LINE_BYTES);
    trial_log_append(log, all->str + from, all->len - from);
}

static void read_on(int fd, LogCursor *cursor, GString *seen)
{
    char bytes[65536];
    for (gssize size; (size = trial_log_read(fd, cursor, bytes, sizeof bytes)) > 0;)
        g_string_append_len(seen, bytes, size);
}

static void test_keeps_both_ends_and_a_follower_sees_all(void)
{
    TrialLog log;
    g_autofree char *path = open_scratch(&log);
    g_autoptr(GString) all = g_string_new(NULL);
    g_autoptr(GString) followed = g_string_new(NULL);
    LogCursor follower = {0};
    for (int i = 0; i < WRITES; i++) {
        write_numbered_lines(&log, all);
        read_on(log.fd, &follower, followed);
        g_assert_cmpint(log.size, <=, LOG_BYTES_MAX);
    }
    g_assert_true(g_string_equal(followed, all));

    g_autoptr(GString) kept = g_string_new(NULL);
    read_on(log.fd, &(LogCursor){0}, kept);
    const char *gap = kept->str + LOG_HEAD_BYTES, *tail = strchr(gap + 1, '\n') + 1;
    size_t left_out = strtoul(gap + strlen("\n[besom:"), NULL, 10);
    g_assert_cmpmem(kept->str, LOG_HEAD_BYTES, all->str, LOG_HEAD_BYTES);
    g_assert_cmpuint(left_out, >, LOG_BYTES_MAX);
    g_assert_true(g_str_equal(tail, all->str + LOG_HEAD_BYTES + left_out));
    trial_log_close(&log);
    unlink(path);
}

typedef struct {
    TrialLog log;
    int is_over;
} Flood;

/* Its bytes never fall, and lie above ASCII, which sets them apart from the line about the gap. */
static void *flood_log(void *data)
{
    Flood *flood = data;
    char bytes[LINE_BYTES * LINES_A_WRITE];
    for (int level = 0x80; level <= 0xff; level++) {
        memset(bytes, level, sizeof bytes);
        for (size_t sent = 0; sent < LOG_TAIL_BYTES; sent += sizeof bytes)
            trial_log_append(&flood->log, bytes, sizeof bytes);
    }
    g_atomic_int_set(&flood->is_over, true);
    return NULL;
}

static void test_a_follower_that_reads_during_a_cut_never_goes_back(void)
{
    Flood flood = {0};
    g_autofree char *path = open_scratch(&flood.log);
    GThread *writer = g_thread_new("writer", flood_log, &flood);
    LogCursor cursor = {0};
    guint8 bytes[65536], level = 0;
    gssize size = 0;
    for (bool was_over = false; size > 0 || !was_over;) {
        was_over = g_atomic_int_get(&flood.is_over);
        size = trial_log_read(flood.log.fd, &cursor, (char *)bytes, sizeof bytes);
        if (size > 0 && bytes[size - 1] >= 0x80) {
            g_assert_cmpuint(bytes[size - 1], >=, level);
            level = bytes[size - 1];
        }
    }
    g_assert_cmpuint(level, ==, 0xff);
    g_thread_join(writer);
    trial_log_close(&flood.log);
    unlink(path);
}

static void test_last_lines_look_as_on_a_terminal(void)
{
    static const char output[] = "one\n10%\r\033[32m99%\033[0m\r\n\n\033]0;title\a\0\xff\n";
    TrialLog log;
    g_autofree char *path = open_scratch(&log);
    trial_log_append(&log, output, sizeof output - 1);
    g_auto(GStrv) lines = trial_log_last_lines(path, 2);
    g_autofree char *joined = g_strjoinv("|", lines);
    g_assert_cmpstr(joined, ==, "99%|\\x1b]0;title\\x07 \uFFFD");
    trial_log_close(&log);
    unlink(path);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/log/both-ends", test_keeps_both_ends_and_a_follower_sees_all);
    g_test_add_func("/log/during-a-cut", test_a_follower_that_reads_during_a_cut_never_goes_back);
    g_test_add_func("/log/last-lines", test_last_lines_look_as_on_a_terminal);
    return g_test_run();
}
