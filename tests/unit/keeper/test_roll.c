#include "keeper/family.h"
#include "keeper/roll.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEEPERS = 12, ROUNDS = 10, RIVALS = 4, TRIES_MAX = 1000 };

static pid_t start(void (*work)(void))
{
    pid_t child = fork();
    g_assert_cmpint(child, >=, 0);
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    work();
    _exit(0);
}

static void end(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void idle(void)
{
    pause();
}

static void call_for_ever(void)
{
    for (;;)
        g_array_unref(family_below(0));
}

static bool is_below(pid_t root, pid_t pid)
{
    g_autoptr(GArray) family = family_below(root);
    for (guint i = 0; i < family->len; i++)
        if (g_array_index(family, Process, i).pid == pid)
            return true;
    return false;
}

static void find_each_new_child(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        pid_t child = start(idle);
        g_autoptr(GArray) family = family_list(NULL, NULL);
        g_assert_cmpuint(family->len, ==, 1);
        g_assert_cmpint(g_array_index(family, Process, 0).pid, ==, child);
        end(child);
    }
}

static void test_a_shared_roll_is_never_older_than_the_call(void)
{
    roll_join_book(roll_new_book());
    for (int i = 0; i < KEEPERS; i++)
        start(find_each_new_child);
    for (int i = 0, status; i < KEEPERS; i++) {
        g_assert_cmpint(wait(&status), >, 0);
        g_assert_cmpint(status, ==, 0);
    }
}

static void call_a_few_times(void)
{
    for (int i = 0; i < 3; i++)
        g_array_unref(family_below(0));
}

/* Of several that wait for the same roll, only one calls it. */
static void await_sharing(void)
{
    for (int try = 0; try < TRIES_MAX; try++) {
        pid_t rivals[RIVALS];
        for (int i = 0; i < RIVALS; i++)
            rivals[i] = start(call_a_few_times);
        g_usleep(g_test_rand_int_range(0, 2000));
        Roll roll = roll_call();
        for (int i = 0; i < RIVALS; i++)
            waitpid(rivals[i], NULL, 0);
        if (!roll.own)
            return;
        roll_finish(&roll);
    }
    g_assert_not_reached();
}

/* The book's latest, as one that had borrowed it would hold it. */
static Roll borrow_latest(void)
{
    roll_join_book(roll_new_book());
    g_array_unref(family_below(0));
    return (Roll){.turn = 2};
}

static void test_a_roll_holds_until_its_page_is_used_again(void)
{
    Roll borrowed = borrow_latest();
    g_assert_true(roll_finish(&borrowed));
    g_array_unref(family_below(0));
    g_assert_true(roll_finish(&borrowed));
    g_array_unref(family_below(0));
    g_assert_false(roll_finish(&borrowed));
}

/* The other spends nearly all its time in the middle of a roll. */
static void test_a_stopped_or_killed_caller_holds_up_nobody(void)
{
    roll_join_book(roll_new_book());
    pid_t other = start(call_for_ever);
    await_sharing();
    kill(other, SIGSTOP);
    waitpid(other, NULL, WUNTRACED);
    g_assert_true(is_below(getpid(), other));
    kill(other, SIGCONT);
    await_sharing();
    end(other);
    find_each_new_child();
}

static void test_with_no_book_each_calls_its_own(void)
{
    roll_join_book(-1);
    find_each_new_child();
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/roll/fresh", test_a_shared_roll_is_never_older_than_the_call);
    g_test_add_func("/roll/overwritten", test_a_roll_holds_until_its_page_is_used_again);
    g_test_add_func("/roll/stalled", test_a_stopped_or_killed_caller_holds_up_nobody);
    g_test_add_func("/roll/alone", test_with_no_book_each_calls_its_own);
    return g_test_run();
}
