#include "aws_rig.h"

#include "base/fields.h"
#include "net/aws/pace.h"

static void test_wire(Rig *rig)
{
    g_setenv("AWS_SESSION_TOKEN", "a/session+token", TRUE);
    aws_ask(rig_aws(rig), &rig->call, AWS_PRICING, "GetProducts", json_pack("{si}", "n", 1),
            rig_note, rig);
    g_assert_cmpint(rig_wait(rig), ==, AWS_OK);
    g_assert_cmpstr(rig_seen(rig, 0)->body, ==, "{\"n\":1}");
    g_assert_cmpstr(rig_header(rig, 0, "x-amz-target"), ==, "AWSPriceListService.GetProducts");
    g_assert_cmpstr(rig_header(rig, 0, "x-amz-security-token"), ==, "a/session+token");
    assert_has(rig_header(rig, 0, "authorization"), "/us-east-1/pricing/aws4_request");
    assert_has(rig_header(rig, 0, "authorization"), "x-amz-security-token;x-amz-target");
}

static void test_any_text(Rig *rig)
{
    rig_script(rig, 200,
               "{\"a\": \"x\\u0000y\", \"b\": \"\\ud83d \\ud83d\\ude00 \\\\ud83d \xff\"}");
    g_assert_cmpint(rig_ask(rig), ==, AWS_OK);
    g_assert_cmpuint(json_string_length(field(rig->json, "a")), ==, 3);
    g_assert_cmpstr(field_text(rig->json, "b"), ==, "\uFFFD \U0001F600 \\ud83d \uFFFD");
}

static void test_verdicts(Rig *rig)
{
    static const struct {
        const char *code, *message;
        int tries;
        AwsVerdict verdict;
        const char *trouble;
    } cases[] = {
        {"com.amazon#ResourceInUse", "Taken", 1, AWS_REFUSED,
         "SageMaker CreateTrainingJob: ResourceInUse: Taken"},
        {"ResourceLimitExceeded", "Two\\nlines", 1, AWS_REFUSED, "Two lines"},
        {"AccessDeniedException", "", 1, AWS_DENIED, "allow sagemaker:CreateTrainingJob"},
        {"AccessDeniedException", "U is not authorized to perform: iam:PassRole", 1, AWS_DENIED,
         "missing: U is not authorized to perform: iam:PassRole"},
        {"ExpiredTokenException", "", 2, AWS_LOGGED_OUT, "of the environment have expired"},
        {"UnrecognizedClientException", "", 2, AWS_LOGGED_OUT, "does not accept"},
        {"InvalidSignatureException", "Signature expired: 2020", 2, AWS_LOGGED_OUT,
         "clock is wrong"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        for (int n = 0; n < cases[i].tries; n++)
            rig_script_error(rig, 400, cases[i].code, cases[i].message);
        g_assert_cmpint(rig_ask(rig), ==, cases[i].verdict);
        g_assert_true(g_str_has_suffix(cases[i].code, rig->code) && !strchr(rig->code, '#'));
        assert_has(rig->trouble, cases[i].trouble);
    }
}

static void test_no_echo(Rig *rig)
{
    g_setenv("AWS_SESSION_TOKEN", "a/session+token", TRUE);
    rig_script_error(rig, 400, "Odd",
                     "a/session+token a%2Fsession%2Btoken the-secret. The Canonical String is");
    g_assert_cmpint(rig_ask(rig), ==, AWS_REFUSED);
    g_assert_cmpstr(rig->message, ==, "[hidden] [hidden] [hidden].");
    g_assert_null(strstr(rig->trouble, "session"));
}

static void test_retries(Rig *rig)
{
    rig_script(rig, HANG_UP, "");
    rig_script(rig, 200, "<html>Welcome to the hotel</html>");
    g_assert_cmpint(rig_ask(rig), ==, AWS_OK);
    g_assert_cmpuint(rig->seen->len, ==, 3);
    for (int i = 0; i < 3; i++)
        rig_script(rig, 503, "");
    g_assert_cmpint(rig_ask(rig), ==, AWS_UNSURE);
    assert_has(rig->trouble, "HTTP 503");
}

static void test_may_have_acted(Rig *rig)
{
    /* The second time round, it is libcurl that sends again, on finding a kept connection dead. */
    for (int round = 0; round < 2; round++) {
        rig_script(rig, HANG_UP, "");
        rig_script_error(rig, 400, "AccessDeniedException", "");
        g_assert_cmpint(rig_ask(rig), ==, AWS_UNSURE);
    }
    rig_script(rig, 500, "");
    rig_script_error(rig, 400, "ResourceInUse", "");
    g_assert_cmpint(rig_ask(rig), ==, AWS_REFUSED);
}

static void test_throttled(Rig *rig)
{
    for (int i = 0; i < 7; i++)
        rig_script_error(rig, 400, "ThrottlingException", "Rate exceeded");
    g_assert_cmpint(rig_ask(rig), ==, AWS_THROTTLED);
}

static void send_many(Rig *rig, const char *operation, AwsCall **calls, int count)
{
    for (int i = 0; i < count; i++)
        aws_ask(rig_aws(rig), &calls[i], AWS_LOGS, operation, json_pack("[i]", i), rig_note, rig);
}

static void test_bound(Rig *rig)
{
    AwsCall *calls[20] = {0}, *other = NULL;
    rig->is_holding = true;
    send_many(rig, "GetLogEvents", calls, 20);
    RUN_UNTIL(rig, rig->held.length >= 8);
    send_many(rig, "DescribeLogStreams", &other, 1);
    RUN_UNTIL(rig, strstr(rig_header(rig, -1, "x-amz-target"), "Describe"));
    g_assert_cmpuint(rig->held.length, ==, 9);
    for (int i = 0; i < 8; i++)
        g_assert_cmpint(g_ascii_strtoll(rig_seen(rig, i)->body + 1, NULL, 10), <, 8);
    aws_cancel(&calls[19]);
    g_assert_null(calls[19]);
    rig_release(rig);
    RUN_UNTIL(rig, rig->answers == 20);
    g_assert_cmpuint(rig->seen->len, ==, 20);
}

static void test_one_object_in_order(Rig *rig)
{
    AwsCall *calls[2] = {0};
    rig_script(rig, 503, "<Error><Code>SlowDown</Code></Error>");
    for (int i = 0; i < 2; i++) {
        g_autoptr(GBytes) content = g_bytes_new_static(i ? "new" : "old", 3);
        s3_put(rig_aws(rig), &calls[i], "s3://b/status", content, rig_note, rig);
    }
    RUN_UNTIL(rig, rig->answers == 2);
    g_assert_cmpstr(rig_seen(rig, 1)->body, ==, "old");
    g_assert_cmpstr(rig_seen(rig, 2)->body, ==, "new");
}

static void free_client(void *data, const AwsReply *reply)
{
    Rig *rig = data;
    g_clear_pointer(&rig->aws, aws_free);
    rig_note(rig, reply);
}

static void test_free_in_callback(Rig *rig)
{
    const char *uris[] = {"s3://b/k", "no uri"};
    for (int i = 0; i < 2; i++) {
        s3_get(rig_aws(rig), &rig->call, uris[i], free_client, rig);
        g_assert_cmpint(rig_wait(rig), ==, i ? AWS_REFUSED : AWS_OK);
    }
}

static void test_paging(Rig *rig)
{
    rig_script(
        rig, 200,
        "<?xml version=\"1.0\"?><R><IsTruncated>true</IsTruncated><EncodingType>url</EncodingType>"
        "<Contents><Key>a/b+c%2B</Key><Size>5000000000</Size><ETag>&quot;e&quot;</ETag></Contents>"
        "<NextContinuationToken>t/1=</NextContinuationToken></R>");
    rig_script(rig, 500, "");
    rig_script(rig, 200,
               "<R><IsTruncated>false</IsTruncated><Contents><Key>a/d+&amp;</Key><Size>0</Size></"
               "Contents></R>");
    s3_list(rig_aws(rig), &rig->call, "s3://b/a/", rig_note, rig);
    g_assert_cmpint(rig_wait(rig), ==, AWS_OK);
    g_assert_cmpstr(rig_seen(rig, 2)->path, ==,
                    "/b?continuation-token=t%2F1%3D&encoding-type=url&list-type=2&prefix=a%2F");
    json_auto_t *expected =
        json_pack("[{sssIss}{sssiss}]", "uri", "s3://b/a/b c+", "size", (json_int_t)5000000000,
                  "etag", "\"e\"", "uri", "s3://b/a/d+&", "size", 0, "etag", "");
    g_assert_true(json_equal(rig->json, expected));
}

static void test_s3_mistakes(Rig *rig)
{
    const char *uris[] = {"", "s3://", "s3://bucket", "s3://bucket/", "s3://a b/c", "s3://b/\xff"};
    for (size_t i = 0; i < G_N_ELEMENTS(uris); i++) {
        s3_delete(rig_aws(rig), &rig->call, uris[i], rig_note, rig);
        g_assert_cmpint(rig_wait(rig), ==, AWS_REFUSED);
    }
    g_assert_cmpuint(rig->seen->len, ==, 0);

    rig_script_header(rig, 301, "X-Amz-Bucket-Region", "eu-west-1",
                      "<Error><Code>PermanentRedirect</Code></Error>");
    rig_script(
        rig, 400,
        "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region></Error>");
    for (int i = 0; i < 2; i++) {
        s3_get(rig->aws, &rig->call, "s3://b/k", rig_note, rig);
        g_assert_cmpint(rig_wait(rig), ==, AWS_REFUSED);
        assert_has(rig->trouble, "the bucket is in eu-west-1, not us-west-2");
    }
}

/* Against a token bucket, on a made-up clock. Returns the share of the limit that got through. */
static double simulate(Pace *pace, double limit, int calls, int *throttled)
{
    double start_s = pace->last_s, now_s = start_s, tokens = 2;
    for (int passed = 0; passed < calls;) {
        double next_s = MAX(now_s + 0.005, pace_due_s(pace));
        tokens = MIN(tokens + (next_s - now_s) * limit, 2);
        now_s = next_s;
        pace_note_sent(pace, now_s);
        if (tokens >= 1) {
            tokens--;
            passed++;
            pace_note_passed(pace, now_s);
        } else {
            ++*throttled;
            pace_note_throttled(pace, now_s, now_s);
        }
    }
    return calls / (now_s - start_s) / limit;
}

static void test_pace(void)
{
    const double limits[] = {0.5, 1, 2, 25};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        Pace pace = {0};
        int throttled = 0;
        double share = simulate(&pace, limits[i], 1000, &throttled);
        g_test_message("limit %g: %.2f of it used, %d throttled", limits[i], share, throttled);
        g_assert_cmpfloat(share, >, 0.75);
        g_assert_cmpint(throttled, <, 80);
        simulate(&pace, 1e6, 80, &throttled);
        g_assert_cmpfloat(pace.gap_s, ==, 0);
    }
    Pace burst = {0};
    for (int i = 0; i < 8; i++)
        pace_note_throttled(&burst, 1, 2 + i);
    g_assert_cmpfloat(burst.gap_s, ==, 0.1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    rig_add("/aws/wire", test_wire);
    rig_add("/aws/any-text", test_any_text);
    rig_add("/aws/verdicts", test_verdicts);
    rig_add("/aws/no-echo", test_no_echo);
    rig_add("/aws/retries", test_retries);
    rig_add("/aws/may-have-acted", test_may_have_acted);
    rig_add("/aws/throttled", test_throttled);
    rig_add("/aws/bound", test_bound);
    rig_add("/aws/one-object-in-order", test_one_object_in_order);
    rig_add("/aws/free-in-callback", test_free_in_callback);
    rig_add("/aws/paging", test_paging);
    rig_add("/aws/s3-mistakes", test_s3_mistakes);
    g_test_add_func("/aws/pace", test_pace);
    return rig_run();
}
