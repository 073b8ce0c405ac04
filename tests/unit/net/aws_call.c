/* Makes one call and prints the reply as JSON, for tests/e2e/test_aws.py. Its arguments are
 * `put URI FILE`, `get URI FILE`, `delete URI`, `list URI` or `SERVICE OPERATION JSON`. */
#include "net/aws/endpoints.h"

#include <signal.h>

typedef struct {
    struct event_base *loop;
    const char *download;
} Order;

static void print_reply(void *data, const AwsReply *reply)
{
    static const char *const verdicts[] = {"ok",        "refused",    "denied",
                                           "throttled", "logged out", "unsure"};
    const Order *order = data;
    json_auto_t *shown = json_pack("{s:s, s:s, s:s, s:s?, s:O?}", "verdict",
                                   verdicts[reply->verdict], "code", reply->code, "message",
                                   reply->message, "trouble", reply->trouble, "json", reply->json);
    json_dumpf(shown, stdout, 0);
    if (order->download)
        g_assert_true(g_file_set_contents(order->download, reply->body, (gssize)reply->size, NULL));
    event_base_loopbreak(order->loop);
}

static void start(Aws *aws, AwsCall **call, char **words, Order *order)
{
    if (g_str_equal(words[0], "put")) {
        g_autoptr(GMappedFile) file = g_mapped_file_new(words[2], FALSE, NULL);
        g_autoptr(GBytes) content = g_mapped_file_get_bytes(file);
        s3_put(aws, call, words[1], content, print_reply, order);
    } else if (g_str_equal(words[0], "get")) {
        order->download = words[2];
        s3_get(aws, call, words[1], print_reply, order);
    } else if (g_str_equal(words[0], "delete")) {
        s3_delete(aws, call, words[1], print_reply, order);
    } else if (g_str_equal(words[0], "list")) {
        s3_list(aws, call, words[1], print_reply, order);
    }
    for (AwsService service = 0; service <= AWS_IAM; service++)
        if (g_str_equal(words[0], aws_services[service].name))
            (aws_services[service].version ? aws_query : aws_ask)(
                aws, call, service, words[1], json_loads(words[2], 0, NULL), print_reply, order);
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, >=, 3);
    (void)signal(SIGPIPE, SIG_IGN);
    Order order = {.loop = event_base_new()};
    g_autoptr(GError) error = NULL;
    Aws *aws = aws_new(order.loop, &(AwsSettings){0}, &error);
    g_assert_no_error(error);
    AwsCall *call = NULL;
    start(aws, &call, argv + 1, &order);
    g_assert_nonnull(call);
    event_base_dispatch(order.loop);
    aws_free(aws);
    event_base_free(order.loop);
    return 0;
}
