#include "devices/machine.h"
#include "devices/memory.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HELD_BYTES = 128 << 20, WORKERS = 3 };

/* `files` are pairs of a name and its text. */
static void check_group(const char *const *files, gint64 total, gint64 free)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_assert_cmpint(g_chdir(folder), ==, 0);
    for (const char *const *file = files; *file; file += 2)
        g_assert_true(g_file_set_contents(file[0], file[1], -1, NULL));
    Memory memory = memory_within_group((Memory){.total = 9000, .free = 5000}, folder);
    for (const char *const *file = files; *file; file += 2)
        g_remove(*file);
    g_rmdir(folder);
    g_assert_cmpint(memory.total, ==, total);
    g_assert_cmpint(memory.free, ==, free);
}

static void test_groups(void)
{
    check_group((const char *[]){"memory.max", "1000\n", "memory.current", "900\n", "memory.stat",
                                 "anon 600\ninactive_file 200\nactive_file 100\n", NULL},
                1000, 400);
    check_group((const char *[]){"memory.limit_in_bytes", "1000\n", "memory.usage_in_bytes",
                                 "900\n", "memory.stat",
                                 "inactive_file 1\ntotal_inactive_file 50\n", NULL},
                1000, 150);
    check_group((const char *[]){"memory.max", "max\n", "memory.current", "900\n", NULL}, 9000,
                5000);
    check_group((const char *[]){"memory.limit_in_bytes", "9223372036854771712\n", NULL}, 9000,
                5000);
}

/* Fills memory, forks workers that share it, and lasts until `hold` is closed. */
static void be_trial(int ready, int hold)
{
    void *block =
        mmap(NULL, HELD_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(block, 1, HELD_BYTES);
    for (int i = 0; i < WORKERS && fork(); i++)
        continue;
    close(ready);
    char byte;
    _exit(read(hold, &byte, 1));
}

static void test_shared_pages_count_once(void)
{
    int ready[2], hold[2];
    g_assert_true(pipe(ready) == 0 && pipe(hold) == 0);
    pid_t root = fork();
    if (!root) {
        close(hold[1]);
        if (!fork())
            be_trial(ready[1], hold[0]);
        close(ready[1]);
        _exit(wait(NULL) < 0);
    }
    close(ready[1]);
    char byte;
    g_assert_cmpint(read(ready[0], &byte, 1), ==, 0);

    g_autoptr(GHashTable) roots = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(roots, GINT_TO_POINTER(root), GUINT_TO_POINTER(7));
    g_autoptr(GArray) usages = memory_of_trials(roots);
    close(hold[1]);
    waitpid(root, NULL, 0);

    g_assert_cmpuint(usages->len, ==, 1);
    Usage usage = g_array_index(usages, Usage, 0);
    g_assert_cmpuint(usage.trial, ==, 7);
    g_assert_cmpint(usage.memory, >=, HELD_BYTES);
    g_assert_cmpint(usage.memory, <, HELD_BYTES * 3 / 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/memory/shared-pages-count-once", test_shared_pages_count_once);
    g_test_add_func("/memory/groups", test_groups);
    return g_test_run();
}
