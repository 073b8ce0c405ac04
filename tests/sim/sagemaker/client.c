/* net/aws.h over a made-up network: latency, rate limits, lost replies and outages, with the real
 * client's pacing and retries like its own. */
#include "world.h"

enum { THROTTLED_TRIES_MAX = 7, UNSURE_TRIES_MAX = 3, BURST_S = 2 };
static const Span ONE_WAY_S = {0.02, 0.15}, CREATE_S = {0.3, 1.2}, TIMEOUT_S = {5, 30};
static const Span OUTAGE_S = {2 * MINUTE_S, 20 * MINUTE_S};

struct AwsCall {
    AwsCall **handle;
    const char *operation;
    json_t *input;
    AwsDone *done;
    void *data;
    struct event *timer;
    guint n_throttled, n_unsure;
    double sent_s;
    bool is_answered;
    AwsReply reply;
};

Aws *aws_new(struct event_base *loop G_GNUC_UNUSED, const AwsSettings *settings G_GNUC_UNUSED,
             GError **error G_GNUC_UNUSED)
{
    return (Aws *)&world;
}

void aws_free(Aws *aws G_GNUC_UNUSED)
{
}

const char *aws_region(const Aws *aws G_GNUC_UNUSED)
{
    return "us-east-1";
}

static double calls_a_second(const char *operation)
{
    static const struct {
        const char *operation;
        double rate;
    } limits[] = {{"CreateTrainingJob", 1},   {"StopTrainingJob", 1},  {"UpdateTrainingJob", 1},
                  {"DescribeTrainingJob", 5}, {"ListTrainingJobs", 2}, {"GetLogEvents", 10}};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        if (g_str_equal(operation, limits[i].operation))
            return limits[i].rate;
    return 25;
}

static Lane *lane_of(const AwsCall *call)
{
    if (!g_hash_table_contains(world.lanes, call->operation))
        g_hash_table_insert(world.lanes, (char *)call->operation, g_new0(Lane, 1));
    return g_hash_table_lookup(world.lanes, call->operation);
}

static bool is_let_through(const AwsCall *call, double now_s)
{
    Lane *lane = lane_of(call);
    double rate = calls_a_second(call->operation);
    lane->tokens = fmin(lane->tokens + (now_s - lane->filled_s) * rate, BURST_S * rate);
    lane->filled_s = now_s;
    if (lane->tokens < 1) {
        pace_note_throttled(&lane->pace, call->sent_s, now_s);
        return false;
    }
    lane->tokens--;
    pace_note_passed(&lane->pace, call->sent_s);
    return true;
}

static bool is_out(double now_s)
{
    if (now_s >= world.outage_end_s) {
        world.outage_s = now_s + draw_gap_s(world.scenario->outage_gap_s);
        world.outage_end_s = world.outage_s + draw(OUTAGE_S);
    }
    return now_s >= world.outage_s;
}

static void send_after(AwsCall *call, double pause_s)
{
    Pace *pace = &lane_of(call)->pace;
    call->sent_s = fmax(clock_steady_s() + pause_s, pace_due_s(pace));
    if (pause_s == 0)
        pace_note_sent(pace, call->sent_s);
    timer_set(call->timer, call->sent_s + draw(ONE_WAY_S));
}

static void reply_clear(AwsReply *reply)
{
    json_decref(reply->json);
    g_free((char *)reply->message);
    *reply = (AwsReply){0};
}

static void call_free(AwsCall *call)
{
    event_free(call->timer);
    json_decref(call->input);
    reply_clear(&call->reply);
    g_free(call);
}

static void arrive(AwsCall *call)
{
    double now_s = clock_steady_s();
    bool is_lost = is_out(now_s), is_throttled = !is_lost && !is_let_through(call, now_s);
    if (!is_lost && !is_throttled) {
        call->reply = service_answer(call->operation, call->input);
        is_lost = happens(world.scenario->lost_reply_odds);
    }
    double back_s = draw(is_lost                                             ? TIMEOUT_S
                         : g_str_equal(call->operation, "CreateTrainingJob") ? CREATE_S
                                                                             : ONE_WAY_S);
    if (is_lost || is_throttled) {
        reply_clear(&call->reply);
        if (is_lost ? ++call->n_unsure < UNSURE_TRIES_MAX
                    : ++call->n_throttled < THROTTLED_TRIES_MAX) {
            send_after(call, back_s + exp2(call->n_throttled) * draw((Span){0.06, 0.2}));
            return;
        }
        call->reply = (AwsReply){call->n_unsure ? AWS_UNSURE : AWS_THROTTLED, "", g_strdup(""),
                                 .trouble = "no answer"};
    }
    call->reply.follows_lost_reply = call->n_unsure > 0;
    call->is_answered = true;
    timer_set(call->timer, now_s + back_s);
}

static void travelled_cb(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    AwsCall *call = data;
    if (!call->is_answered) {
        arrive(call);
        return;
    }
    world.has_read_quotas |= json_object_get(call->reply.json, "Quotas") != NULL;
    *call->handle = NULL;
    call->done(call->data, &call->reply);
    call_free(call);
}

void aws_ask(Aws *aws G_GNUC_UNUSED, AwsCall **call, AwsService service G_GNUC_UNUSED,
             const char *operation, json_t *input, AwsDone *done, void *data)
{
    g_assert_null(*call);
    g_assert_nonnull(input);
    *call = g_new(AwsCall, 1);
    **call = (AwsCall){call, operation, input,
                       done, data,      .timer = evtimer_new(world.loop, travelled_cb, *call)};
    send_after(*call, 0);
}

void aws_cancel(AwsCall **call)
{
    g_clear_pointer(call, call_free);
}

void s3_put(Aws *aws, AwsCall **call, const char *uri, GBytes *content G_GNUC_UNUSED, AwsDone *done,
            void *data)
{
    aws_ask(aws, call, AWS_S3, "PutObject", json_string(uri), done, data);
}

void s3_delete(Aws *aws, AwsCall **call, const char *uri, AwsDone *done, void *data)
{
    aws_ask(aws, call, AWS_S3, "DeleteObject", json_string(uri), done, data);
}

void s3_list(Aws *aws, AwsCall **call, const char *uri, AwsDone *done, void *data)
{
    aws_ask(aws, call, AWS_S3, "ListObjects", json_string(uri), done, data);
}
