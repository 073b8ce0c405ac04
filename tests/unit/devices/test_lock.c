#include "devices/lock.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MANY_PROBES = 600 };

static void check_holder(const char *uuid, const char *expected)
{
    g_autofree char *holder = lock_holder(uuid);
    g_assert_cmpstr(holder, ==, expected);
}

static void test_another_process(void)
{
    g_autofree char *uuid = g_uuid_string_random();
    check_holder(uuid, NULL);
    pid_t child = fork();
    if (!child)
        _exit(lock_take(uuid) < 0 || raise(SIGSTOP));
    int status;
    waitpid(child, &status, WUNTRACED);
    g_assert_true(WIFSTOPPED(status));

    g_autofree char *holder = lock_holder(uuid);
    int lock = lock_take(uuid), cause = errno;
    for (int i = 0; i < MANY_PROBES; i++)
        g_free(lock_holder(uuid));
    g_autofree char *deaf_holder = lock_holder(uuid);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);

    g_autofree char *expected = g_strdup_printf("another besom, pid %d (", child);
    g_assert_true(g_str_has_prefix(holder, expected));
    g_assert_cmpint(lock, ==, -1);
    g_assert_cmpint(cause, ==, EADDRINUSE);
    g_assert_cmpstr(deaf_holder, ==, "another besom");
    check_holder(uuid, NULL);
}

static void test_copy_keeps_it(void)
{
    g_autofree char *uuid = g_uuid_string_random();
    int lock = lock_take(uuid);
    g_assert_cmpint(lock, >=, 0);
    int copy = dup(lock);
    close(lock);
    for (int i = 0; i < MANY_PROBES; i++) {
        check_holder(uuid, "a trial that is ending");
        lock_drop_probes(copy);
    }
    close(copy);
    check_holder(uuid, NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/lock/another-process", test_another_process);
    g_test_add_func("/lock/copy-keeps-it", test_copy_keeps_it);
    return g_test_run();
}
