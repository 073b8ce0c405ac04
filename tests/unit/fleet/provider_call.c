/* Calls a provider, for tests/e2e/test_providers.py: provider-call CLUSTER_FILE PLAN_FILE
 *
 * The plan is {"facts", "public_key", "is_on_head", "calls": [CALL]}. A call is {"do": NAME}, with
 * any of an order's "token", "type" (none is the head), "zone", "count" and "script", or a listed
 * "machine". The calls are made in turn, and each answer is a line of JSON. After a call with
 * "then": "go on" the next does not wait, and after "then": "free" the provider is freed. */
#include "base/fields.h"
#include "fleet/provider.h"

#include <signal.h>
#include <stdio.h>

typedef struct {
    Provider *provider;
    const Cluster *cluster;
    json_t *facts;
    int n_pending;
    bool is_calling;
} Session;

static json_t *machine_as_json(const CloudMachine *machine)
{
    static const char *const states[] = {"starting", "running", "stopping", "stopped", "going"};
    return json_pack("{s:s, s:s, s:s?, s:s?, s:s?, s:s?, s:b, s:b, s:s, s:f}", "id", machine->id,
                     "zone", machine->zone, "type", machine->type, "token", machine->token,
                     "private_ip", machine->private_ip, "public_ip", machine->public_ip, "is_head",
                     machine->is_head, "was_reclaimed", machine->was_reclaimed, "state",
                     states[machine->state], "launched", machine->launched_unix_s);
}

static void print(json_t *line)
{
    json_dumpf(line, stdout, 0);
    puts("");
    json_decref(line);
}

static void on_answer(void *data, const CloudAnswer *answer)
{
    static const char *const verdicts[] = {"ok", "unsure", "no stock", "no quota", "refused"};
    Session *session = data;
    g_assert(!session->is_calling && session->n_pending > 0);
    g_assert((answer->verdict == CLOUD_OK) == !answer->trouble);
    session->n_pending--;
    json_t *machines = json_array();
    for (guint i = 0; i < answer->n_machines; i++)
        json_array_append_new(machines, machine_as_json(&answer->machines[i]));
    if (answer->facts) {
        json_decref(session->facts);
        session->facts = json_deep_copy(answer->facts);
    }
    print(json_pack("{s:s, s:s?, s:o, s:O?, s:o?, s:s}", "verdict", verdicts[answer->verdict],
                    "trouble", answer->trouble, "machines", machines, "facts", answer->facts,
                    "text", answer->text ? field_valid_text(answer->text) : NULL, "self_removal",
                    session->provider->self_removal));
}

static Order read_order(const Cluster *cluster, const json_t *call)
{
    Order order = {field_text(call, "token"), &cluster->head, field_text(call, "zone"),
                   (guint)json_integer_value(field(call, "count")), field_text(call, "script")};
    for (guint i = 0; i < cluster->n_types; i++)
        if (field_is(call, "type", cluster->types[i].name))
            order.type = &cluster->types[i];
    return order;
}

static void make_call(Session *session, const json_t *call)
{
    Provider *provider = session->provider;
    Order order = read_order(session->cluster, call);
    CloudMachine machine = {.id = (char *)field_text(call, "machine.id"),
                            .zone = (char *)field_text(call, "machine.zone"),
                            .token = (char *)field_text(call, "machine.token"),
                            .launched_unix_s = json_number_value(field(call, "machine.launched")),
                            .is_head = json_is_true(field(call, "machine.is_head"))};
    if (field_is(call, "do", "survey"))
        provider->survey(provider, on_answer, session);
    else if (field_is(call, "do", "prepare"))
        provider->prepare(provider, session->facts, on_answer, session);
    else if (field_is(call, "do", "unprepare"))
        provider->unprepare(provider, on_answer, session);
    else if (field_is(call, "do", "list"))
        provider->list(provider, on_answer, session);
    else if (field_is(call, "do", "launch"))
        provider->launch(provider, &order, on_answer, session);
    else if (field_is(call, "do", "remove"))
        provider->remove(provider, &machine, on_answer, session);
    else if (field_is(call, "do", "stop"))
        provider->stop(provider, &machine, on_answer, session);
    else if (field_is(call, "do", "start"))
        provider->start(provider, &machine, on_answer, session);
    else if (field_is(call, "do", "console"))
        provider->console(provider, &machine, on_answer, session);
    else
        g_assert_not_reached();
}

static void make_calls(Session *session, struct event_base *loop, const json_t *calls)
{
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        session->n_pending++;
        session->is_calling = true;
        make_call(session, call);
        session->is_calling = false;
        if (field_is(call, "then", "free")) {
            event_base_loop(loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
            return;
        }
        while (session->n_pending && !field_is(call, "then", "go on"))
            g_assert(event_base_loop(loop, EVLOOP_ONCE) == 0);
    }
}

int main(int argc, char **argv)
{
    g_assert(argc == 3);
    signal(SIGPIPE, SIG_IGN);
    g_autoptr(GError) error = NULL;
    g_autoptr(Cluster) cluster = cluster_load(argv[1], NULL, &error);
    json_auto_t *plan = json_load_file(argv[2], 0, NULL);
    json_t *facts = json_is_object(field(plan, "facts")) ? field(plan, "facts") : NULL;
    struct event_base *loop = event_base_new();
    ProviderSetup setup = {cluster, loop, facts, field_text(plan, "public_key"),
                           json_is_true(field(plan, "is_on_head"))};
    Session session = {cluster ? provider_new(&setup, &error) : NULL, cluster,
                       .facts = json_deep_copy(facts)};
    if (session.provider) {
        make_calls(&session, loop, field(plan, "calls"));
        session.provider->free(session.provider);
    } else {
        fprintf(stderr, "%s\n", error->message);
    }
    json_decref(session.facts);
    event_base_free(loop);
    return error ? error->code : 0;
}
