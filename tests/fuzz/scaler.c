/* The real scaler with one worker, on what Ray, brokers, commands and workers tell it. The input is
 * as answers.h has it. At each turn the answer to "ask" is a request of head.h or scaler.h, that to
 * "beat" is the worker's boot log, and that to "return" is the query that comes with a file. */
#include "host.h"

#include "answers.h"
#include "base/tree.h"
#include "fleet/scaler/state.h"
#include "sandbox.h"

#include <event2/buffer.h>
#include <event2/http_struct.h>
#include <string.h>
#include <unistd.h>

#define WORKER_IP "192.0.2.2"

static const char cluster_yaml[] =
    "{max_workers: 6, provider: {type: aws, region: us-east-1}, head_node_type: head,\n"
    " available_node_types: {\n"
    "  head: {node_config: {InstanceType: h}, resources: {CPU: 1}, price_per_hour: 0.1},\n"
    "  cpu: {node_config: {InstanceType: c}, resources: {CPU: 4, memory: 8000000000, disk: 2},\n"
    "        price_per_hour: 0.2},\n"
    "  gpu: {node_config: {InstanceType: g}, resources: {CPU: 8, GPU: 2}, price_per_hour: 1.5,\n"
    "        max_workers: 2}}}";

REPLACE(void, scaler_say, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    answers_hear(text);
}

REPLACE(void, service_reply, struct evhttp_request *request, int status, const char *text)
{
    if (status != HTTP_OK)
        fuzz_note_refusal(text);
}

static void ask(Scaler *scaler, const char *body)
{
    json_auto_t *request = json_loads(body, 0, NULL);
    /* Whatever it names, its files stay within the target's folder. */
    g_autofree char *folder = g_canonicalize_filename("run", NULL);
    json_object_set_new(request, "folder", json_string(folder));
    g_autoptr(GError) error = NULL;
    json_auto_t *reply = service_answer(scaler, request, &error);
    g_autofree char *text = json_dumps(reply, 0);
    require(!text != !error, "%s", body);
    answers_hear(error ? error->message : text);
    require(decide_count(scaler, scaler->cluster->n_types, true) <=
                MAX(scaler->cluster->max_workers, scaler->workers->len),
            "too many machines are ordered");
}

static void send_file(Scaler *scaler, const char *query)
{
    g_autofree char *key = head_return_key(scaler->head, "x");
    g_autofree char *path = g_strdup_printf("/return?key=%s&%s", key, query);
    struct evhttp_request *request = evhttp_request_new(NULL, NULL);
    request->uri_elems = evhttp_uri_parse_with_flags(path, EVHTTP_URI_NONCONFORMANT);
    evbuffer_add(request->input_buffer, "piece", strlen("piece"));
    if (request->uri_elems)
        returns_take(scaler, request);
    evhttp_request_free(request);
}

static void live(Scaler *scaler)
{
    scaler->self = cloud_machine_copy(&(CloudMachine){"i-1", "a", .private_ip = "192.0.2.1"});
    workers_note(
        scaler,
        &(CloudMachine){"i-2", "a", "cpu", .private_ip = WORKER_IP, .state = MACHINE_RUNNING},
        true);
    for (int turn = 0; turn < 5; turn++) {
        sandbox_pass_time(scaler->loop, 1.5);
        const char *body = answers_take("ask"), *log = answers_take("beat"),
                   *query = answers_take("return");
        g_autofree char *valid = log ? g_utf8_make_valid(log, -1) : NULL;
        if (body)
            ask(scaler, body);
        if (log)
            workers_on_beat(scaler, WORKER_IP, valid, turn > 0);
        if (query)
            send_file(scaler, query);
    }
}

static void check_returns(void)
{
    g_autofree char *log = NULL;
    g_file_get_contents("run/trials/1/output.log", &log, NULL, NULL);
    require_same("log", log);
    tree_remove("run/trials/1", NULL);
    require(rmdir("run/trials") == 0 && rmdir("run") == 0, "a file was put outside its trial");
}

void try_scaler(const char *input, size_t size)
{
    static Head head = {".", .token = "token", .ray_token = "token"};
    if (!head.cluster) {
        head.cluster = cluster_load(HEAD_CLUSTER_NAME, cluster_yaml, NULL);
        head.facts = json_pack("{s[s]}", "zones", "a");
    }
    head.supply = supply_new(head.cluster, head.facts);
    g_mkdir_with_parents("run/trials/1", 0700);
    fuzz_write("run/trials/1/output.log", "log", strlen("log"));
    answers_load(input, size);
    struct event_base *loop = event_base_new();
    GError *error = NULL;
    Scaler *scaler = scaler_new(&head, loop, &error);
    require(scaler, "%s", error->message);
    live(scaler);
    scaler_free(scaler);
    event_base_free(loop);
    answers_clear();
    supply_clear(&head.supply);
    unlink("orders.json");
    check_returns();
}
