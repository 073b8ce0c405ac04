#include "base/errand.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

typedef struct {
    ErrandEnd end;
    int status;
    char out[64], trouble[64];
    size_t out_size;
} Kept;

static void keep_cb(void *data, const ErrandResult *result)
{
    Kept *kept = data;
    *kept = (Kept){result->end, result->status, .out_size = result->out_size};
    g_strlcpy(kept->out, result->out, sizeof kept->out);
    g_strlcpy(kept->trouble, result->trouble ? result->trouble : "", sizeof kept->trouble);
}

static Kept run(ErrandOrder order)
{
    struct event_base *loop = event_base_new();
    Kept kept = {.status = -1};
    order.timeout_s = order.timeout_s ? order.timeout_s : 60;
    errand_start(loop, &order, keep_cb, &kept);
    g_assert_cmpint(kept.status, ==, -1);
    event_base_dispatch(loop);
    event_base_free(loop);
    return kept;
}

#define SHELL(script) ((const char *[]){"sh", "-c", script, NULL})

static void test_input_and_variables_arrive(void)
{
    g_setenv("GONE", "here", TRUE);
    const char *variables[] = {"SET=a=b", "GONE", NULL};
    Kept kept = run((ErrandOrder){SHELL("cat; echo \" $SET ${GONE-no}\""), variables, "in", 2, 0});
    g_assert_cmpstr(kept.out, ==, "in a=b no\n");
    g_assert_cmpstr(kept.trouble, ==, "");
}

static void test_more_than_a_pipe_holds_goes_both_ways(void)
{
    g_autofree char *input = g_strnfill(1 << 20, 'x');
    Kept kept = run((ErrandOrder){SHELL("cat"), .input = input, .input_size = strlen(input)});
    g_assert_cmpuint(kept.out_size, ==, 1 << 20);
}

static void test_each_bad_end_is_described(void)
{
    Kept kept = run((ErrandOrder){.argv = SHELL("echo no >&2; echo way >&2; exit 3")});
    g_assert_true(kept.end == ERRAND_EXITED && kept.status == 3);
    g_assert_cmpstr(kept.trouble, ==, "no way");

    kept = run((ErrandOrder){.argv = (const char *[]){"no-such-program", NULL}});
    g_assert_true(kept.end == ERRAND_UNSTARTED && kept.status == ENOENT);

    kept = run((ErrandOrder){SHELL("sleep 600"), .timeout_s = 0.05});
    g_assert_cmpint(kept.end, ==, ERRAND_KILLED);
    g_assert_cmpstr(kept.trouble, ==, "sh did not answer within 0.05 s");

    kept = run((ErrandOrder){.argv = SHELL("yes")});
    g_assert_cmpstr(kept.trouble, ==, "sh printed more than 64 MB");
}

static void test_an_ignored_signal_is_not_inherited(void)
{
    signal(SIGPIPE, SIG_IGN);
    Kept kept = run((ErrandOrder){.argv = SHELL("kill -PIPE $$")});
    g_assert_true(kept.end == ERRAND_KILLED && kept.status == SIGPIPE);
}

static void test_a_cancelled_one_leaves_nothing(void)
{
    struct event_base *loop = event_base_new();
    ErrandOrder order = {(const char *[]){"sleep", "600", NULL}, .timeout_s = 600};
    errand_cancel(errand_start(loop, &order, NULL, NULL));
    g_assert_cmpint(event_base_dispatch(loop), ==, 1);
    g_assert_cmpint(waitpid(-1, NULL, WNOHANG), ==, -1);
    event_base_free(loop);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/errand/input-and-variables", test_input_and_variables_arrive);
    g_test_add_func("/errand/large", test_more_than_a_pipe_holds_goes_both_ways);
    g_test_add_func("/errand/bad-ends", test_each_bad_end_is_described);
    g_test_add_func("/errand/signals", test_an_ignored_signal_is_not_inherited);
    g_test_add_func("/errand/cancel", test_a_cancelled_one_leaves_nothing);
    return g_test_run();
}
