/* A cluster on a cloud, from the survey to the removal of all that was made. */
#include "engines.h"

#include "answers.h"
#include "base/fields.h"
#include "fleet/provider.h"
#include "fleet/supply.h"
#include "sandbox.h"

#include <string.h>

typedef struct {
    struct event_base *loop;
    guint n_answers;
    bool is_ok;
    json_t *facts;
    CloudMachine machine;
} Visit;

static void on_answer(void *data, const CloudAnswer *answer)
{
    Visit *visit = data;
    visit->n_answers++;
    visit->is_ok = answer->verdict == CLOUD_OK;
    require(visit->is_ok ? !answer->trouble : strlen(answer->trouble) > 0, "%d", answer->verdict);
    require(!answer->text || g_utf8_validate(answer->text, -1, NULL), "%s", answer->text);
    answers_hear(answer->trouble);
    answers_hear(answer->text);
    if (answer->facts) {
        g_autofree char *text = json_dumps(answer->facts, 0);
        answers_hear(text);
        json_t *facts = json_deep_copy(answer->facts);
        json_decref(visit->facts);
        visit->facts = facts;
    }
    for (const CloudMachine *at = answer->machines; at < answer->machines + answer->n_machines;
         at++) {
        require(at->id && at->state <= MACHINE_GOING, "a machine has no id");
        if (!visit->machine.id)
            visit->machine = cloud_machine_copy(at);
    }
}

/* Whether the last call has been answered. */
static bool await(Visit *visit)
{
    visit->is_ok = false;
    for (int turn = 0; turn < 12 && visit->n_answers == 0; turn++)
        sandbox_pass_time(visit->loop, 1 << turn);
    require(visit->n_answers <= 1, "%u answers", visit->n_answers);
    bool is_answered = visit->n_answers;
    visit->n_answers = 0;
    return is_answered;
}

static bool build(Provider *provider, const Cluster *cluster, Visit *visit)
{
    provider->survey(provider, on_answer, visit);
    if (!await(visit) || !visit->is_ok)
        return false;
    Supply supply = supply_new(cluster, visit->facts);
    supply_clear(&supply);
    json_auto_t *facts = json_incref(visit->facts);
    provider->prepare(provider, facts, on_answer, visit);
    if (!await(visit) || !visit->is_ok)
        return false;
    const char *zone = json_string_value(json_array_get(field(visit->facts, "zones"), 0));
    require(zone, "no zone is left");
    provider->launch(provider, &(Order){"0123456789abcdef", cluster->types, zone, 1, "true"},
                     on_answer, visit);
    return await(visit);
}

static void take_down(Provider *provider, Visit *visit)
{
    provider->list(provider, on_answer, visit);
    bool goes_on = await(visit);
    void (*const actions[])(Provider *, const CloudMachine *, CloudDone *, void *) = {
        provider->console, provider->stop, provider->start, provider->remove};
    for (size_t i = 0; goes_on && visit->machine.id && i < G_N_ELEMENTS(actions); i++) {
        actions[i](provider, &visit->machine, on_answer, visit);
        goes_on = await(visit);
    }
    if (goes_on) {
        provider->unprepare(provider, on_answer, visit);
        await(visit);
    }
}

static void try_cloud(Cluster **cluster, const char *text, const char *input)
{
    GError *error = NULL;
    *cluster = *cluster ? *cluster : cluster_load("c.yaml", text, &error);
    require(*cluster, "%s", error->message);
    Visit visit = {.loop = event_base_new()};
    Provider *provider = provider_new(
        &(ProviderSetup){*cluster, visit.loop, .public_key = "ssh-ed25519 AAAA"}, &error);
    if (require_reason(provider, &error)) {
        if (g_str_has_prefix(input, "down") || build(provider, *cluster, &visit))
            take_down(provider, &visit);
        provider->free(provider);
    }
    json_decref(visit.facts);
    cloud_machine_clear(&visit.machine);
    event_base_free(visit.loop);
}

void try_ec2(const char *input, size_t size)
{
    static Cluster *cluster;
    try_cloud(&cluster,
              "{cluster_name: c, provider: {type: aws, region: us-east-1},"
              " head_node: {InstanceType: m5.large},"
              " worker_nodes: {LaunchTemplate: {LaunchTemplateName: t}}}",
              input);
}

void try_gce(const char *input, size_t size)
{
    static Cluster *cluster;
    answers_write("google-login", "GOOGLE_APPLICATION_CREDENTIALS", NULL);
    try_cloud(&cluster,
              "{cluster_name: c, provider: {type: gcp, region: us-west1, project_id: p},"
              " head_node: {machineType: n1, sourceInstanceTemplate: t},"
              " worker_nodes: {machineType: n1, sourceInstanceTemplate: t}}",
              input);
}
