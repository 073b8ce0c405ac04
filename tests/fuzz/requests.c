/* A request to the API, from its headers to the reply, for an experiment that is running.
 * An input is a request's line, its headers, a blank line and a body.
 */
#include "specs.h"

#include "base/fields.h"
#include "control/request_form.h"
#include "devices/selection.h"
#include "outpost/outpost.h"
#include "sandbox.h"
#include "store/home.h"
#include "store/writer.h"
#include "trial/layout.h"
#include "web/guard.h"
#include "web/router.h"

#include <event2/buffer.h>
#include <event2/http_struct.h>
#include <math.h>
#include <string.h>

static const char experiment_yaml[] =
    "command: train\nminimize: loss\nseed: 1\nbudget: {trials: 9}\nconstraints: n < 8\n"
    "parameters: {lr: 'log:1e-5..1', n: 1..8, opt: {choices: [adam, null, [1, 2]]}, amp: on/off,\n"
    "             m: {range: '0..1:0.1', when: amp}}\n";

static struct {
    struct event_base *loop;
    Router *router;
    Claim *claim;
    guint n_replies;
} server;

static void put_trial(StoreWriter *writer, const Spec *spec, const char *folder, guint id)
{
    g_autoptr(TrialRecord) record =
        trial_record_new(id, &spec->space, (double[]){0.1 / id, id, 0, 1, 0.5});
    record->state = id == 1 ? TRIAL_FAILED : TRIAL_DONE;
    record->scores[0] = id == 1 ? NAN : 1.0 / id;
    Reading reading = {.n_points = 4, .points = (double[]){1, 9, 2, 7, 3, 8, 4, 1.0 / id}};
    store_writer_put_curves(writer, id, &(Report){.readings = {reading}});
    store_writer_put_trial(writer, record, true);
    g_autofree char *own = trial_folder_path(folder, id), *log = trial_log_path(own);
    g_mkdir_with_parents(own, 0700);
    fuzz_write(log, "loss=1 \xe2\x82\xac\xff\n", 12);
}

static void start_server(void)
{
    g_autoptr(Spec) spec = specs_load(experiment_yaml);
    g_autofree char *folder = home_make("e", false, NULL);
    server.claim = claim_take(folder, NULL);
    StoreWriter *writer = store_writer_open(folder, server.claim, spec, ".", NULL, NULL);
    require(writer && home_announce(folder, NULL), "%s", folder);
    for (guint id = 1; id <= 3; id++)
        put_trial(writer, spec, folder, id);
    store_writer_finish(writer);
    store_writer_free(writer);
    server.loop = event_base_new();
    server.router = router_new(server.loop, NULL);
}

REPLACE(void, crew_push, Crew *crew, Lane lane, Task *work, Task *done, void *data)
{
    work(data);
    done(data);
}

static bool try_settings(const json_t *request, GError **error)
{
    g_autoptr(Spec) spec = specs_load(experiment_yaml);
    g_autoptr(GArray) settings = request_settings(request);
    g_autofree char *before = spec_to_yaml(spec);
    bool is_changed = spec_change(spec, (SpecSetting *)settings->data, settings->len, error);
    g_autofree char *after = spec_to_yaml(spec);
    if (!is_changed)
        require_same(before, after);
    return is_changed;
}

static bool try_point(const json_t *request, GError **error)
{
    g_autoptr(Spec) spec = specs_load(experiment_yaml);
    g_autoptr(GArray) values = request_params(request);
    double point[5];
    if (!spec_read_point(spec, (SpecSetting *)values->data, values->len, point, error))
        return false;
    require(param_has(&spec->space.params[0], point[0]) && point[1] >= 1 && point[1] < 8, "%g, %g",
            point[0], point[1]);
    return true;
}

static bool try_gpus(const char *text, GError **error)
{
    static const Machine machine = {
        .n_gpus = 4,
        .gpus = {{"0", .uuid = "GPU-a1"},
                 {"1", "GPU-a2", .is_hidden = true},
                 {"2.0", "MIG-b1", .is_slice = true},
                 {"2.1", "MIG-b2", .is_slice = true}},
    };
    GpuSet set = 0;
    if (!machine_select_gpus(&machine, text, &set, error))
        return false;
    require(set < GPU_BIT(4) && !(set & GPU_BIT(1)), "%s", text);
    return true;
}

/* What the tuner parses of a request. */
REPLACE(json_t *, outpost_ask, const char *folder, const Driver *driver, json_t *request,
        GError **error)
{
    const char *gpus = json_string_value(field(request, "gpus"));
    bool is_done = request_check(request, error) && (!gpus || try_gpus(gpus, error)) &&
                   (!field(request, "settings") || try_settings(request, error)) &&
                   (!field(request, "params") || try_point(request, error));
    json_decref(request);
    return is_done ? json_object() : NULL;
}

REPLACE(void, evhttp_send_reply, struct evhttp_request *request, int status, const char *reason,
        struct evbuffer *more)
{
    struct evbuffer *output = evhttp_request_get_output_buffer(request);
    evbuffer_add(output, "", 1);
    const char *body = (char *)evbuffer_pullup(output, -1);
    require_json(body);
    require(status < 500 && (status == HTTP_OK) != g_str_has_prefix(body, "{\"error\": \""),
            "%d %s", status, body);
    server.n_replies++;
    if (status != HTTP_OK)
        fuzz_note_refusal(body);
}

/* NULL for what libevent would have refused. */
static struct evhttp_request *read_request(const char *input, size_t size)
{
    const char *gap = strstr(input, "\n\n");
    g_autofree char *head = g_strndup(input, gap ? (size_t)(gap - input) : size);
    g_auto(GStrv) lines = g_strsplit(head, "\n", 0);
    const char *space = *lines ? strchr(*lines, ' ') : NULL;
    struct evhttp_uri *uri =
        space ? evhttp_uri_parse_with_flags(space + 1, EVHTTP_URI_NONCONFORMANT) : NULL;
    if (!uri)
        return NULL;
    struct evhttp_request *request = evhttp_request_new(NULL, NULL);
    request->type = *input == 'P' ? EVHTTP_REQ_POST : EVHTTP_REQ_GET;
    request->uri_elems = uri;
    for (char **line = lines + 1; *line; line++) {
        g_auto(GStrv) pair = g_strsplit(*line, ": ", 2);
        if (pair[0] && pair[1])
            evhttp_add_header(request->input_headers, pair[0], pair[1]);
    }
    if (gap)
        evbuffer_add(request->input_buffer, gap + 2, input + size - gap - 2);
    return request;
}

static void try_guards(struct evhttp_request *request)
{
    Doorway doorway = {.host = "box", .proxies = (char *[]){"proxy.test", NULL}};
    g_autoptr(GError) site = NULL, token = NULL;
    require(guard_check_site(request, &doorway, &site) == !site, "the site");
    require(!guard_check_token(request, "secret", &token) ||
                g_ascii_strcasecmp(request_header(request, "Authorization"), "Bearer secret") == 0,
            "the token");
}

void fuzz_requests(const char *input, size_t size)
{
    if (!server.router)
        start_server();
    struct evhttp_request *request = read_request(input, size);
    if (!request)
        return;
    try_guards(request);
    server.n_replies = 0;
    router_answer(server.router, exchange_new(request));
    for (int turn = 0; turn < 3 && server.n_replies == 0; turn++)
        sandbox_pass_time(server.loop, 2);
    require(server.n_replies == 1, "%u replies", server.n_replies);
    evhttp_request_free(request);
}
