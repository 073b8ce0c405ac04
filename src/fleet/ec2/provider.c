/* EC2 as a provider. `prepare` adds "ec2" to the facts, which has for each node its "subnets" by
 * zone, and the "settings" that go over its `node_config`. */
#include "fleet/ec2/stages.h"

static void survey(Provider *provider, CloudDone *done, void *data)
{
    static Stage *const stages[] = {ec2_read_templates, ec2_survey_zones, ec2_survey_types,
                                    ec2_survey_prices, NULL};
    job_new(provider, stages, done, data)->facts = json_object();
}

static void settle_facts(Job *job)
{
    json_t *table = json_object();
    for (guint node = 0; node < ec2_count_nodes(job); node++) {
        const NodeType *type = ec2_node(job, node);
        json_t *entry = ec2_node_entry(table, job->ec2->cluster, type);
        json_t *settings = field_map(entry, "settings"), *value = NULL;
        const char *key = NULL;
        json_object_foreach(json_array_get(job->configs, node), key, value)
        {
            if (!json_equal(value, json_object_get(type->config, key)))
                json_object_set(settings, key, value);
        }
        json_object_set(entry, "subnets", json_array_get(field(job->notes, "subnets"), node));
    }
    json_object_set_new(job->facts, "ec2", table);
    json_decref(job->ec2->facts);
    job->ec2->facts = json_deep_copy(job->facts);
    job_next(job);
}

static void prepare(Provider *provider, json_t *facts, CloudDone *done, void *data)
{
    /* All that can find fault with the file comes before anything is made. */
    static Stage *const stages[] = {ec2_read_templates,
                                    ec2_choose_image,
                                    ec2_list_groups,
                                    ec2_choose_subnets,
                                    ec2_check_groups,
                                    ec2_find_worker_roles,
                                    ec2_make_role,
                                    ec2_make_group,
                                    ec2_open_group,
                                    settle_facts,
                                    NULL};
    job_new(provider, stages, done, data)->facts = json_deep_copy(facts);
}

static void unprepare(Provider *provider, CloudDone *done, void *data)
{
    static Stage *const stages[] = {ec2_check_none_remain, ec2_list_groups, ec2_remove_groups,
                                    ec2_remove_profile,    ec2_remove_role, NULL};
    job_new(provider, stages, done, data);
}

static void list(Provider *provider, CloudDone *done, void *data)
{
    static Stage *const stages[] = {ec2_list, NULL};
    job_new(provider, stages, done, data);
}

static void launch(Provider *provider, const Order *order, CloudDone *done, void *data)
{
    static Stage *const stages[] = {ec2_launch, NULL};
    Job *job = job_new(provider, stages, done, data);
    bool is_head = order->type == &job->ec2->cluster->head;
    job->machine = (CloudMachine){.type = is_head ? NULL : g_strdup(order->type->name),
                                  .token = g_strdup(order->token),
                                  .is_head = is_head};
    g_autoptr(GError) error = NULL;
    json_t *request = ec2_launch_request(job->ec2, order, &error);
    json_object_update_new(
        job->notes,
        request ? json_pack("{so}", "request", request)
                : json_pack("{ss si}", "trouble", error->message, "verdict",
                            error->code == ERROR_CAPACITY ? CLOUD_NO_STOCK : CLOUD_REFUSED));
}

static void remove_machine(Provider *provider, const CloudMachine *machine, CloudDone *done,
                           void *data)
{
    static Stage *const stages[] = {ec2_look_up, ec2_terminate, NULL};
    job_new(provider, stages, done, data)->machine = cloud_machine_copy(machine);
}

static void stop(Provider *provider, const CloudMachine *machine, CloudDone *done, void *data)
{
    static Stage *const stages[] = {ec2_look_up, ec2_stop, NULL};
    job_new(provider, stages, done, data)->machine = cloud_machine_copy(machine);
}

static void start(Provider *provider, const CloudMachine *machine, CloudDone *done, void *data)
{
    static Stage *const stages[] = {ec2_look_up, ec2_start, NULL};
    job_new(provider, stages, done, data)->machine = cloud_machine_copy(machine);
}

static void console(Provider *provider, const CloudMachine *machine, CloudDone *done, void *data)
{
    static Stage *const stages[] = {ec2_look_up, ec2_read_console, NULL};
    job_new(provider, stages, done, data)->machine = cloud_machine_copy(machine);
}

static void provider_free(Provider *provider)
{
    Ec2 *ec2 = (Ec2 *)provider;
    if (!ec2)
        return;
    g_queue_clear_full(&ec2->jobs, (GDestroyNotify)job_free);
    aws_free(ec2->aws);
    json_decref(ec2->facts);
    g_free(ec2->public_key);
    g_free(ec2);
}

Provider *ec2_provider_new(const ProviderSetup *setup, GError **error)
{
    const Cluster *cluster = setup->cluster;
    AwsSettings settings = {.region = cluster->region, .may_ask_instance = setup->is_on_head};
    Aws *aws = aws_new(setup->loop, &settings, error);
    if (!aws)
        return NULL;
    Ec2 *ec2 = g_new(Ec2, 1);
    *ec2 = (Ec2){
        .provider = {survey, prepare, unprepare, list, launch, remove_machine, stop, start, console,
                     provider_free, .self_removal = "poweroff || poweroff -f\n"},
        .cluster = cluster,
        .loop = setup->loop,
        .aws = aws,
        .facts = json_deep_copy(setup->facts),
        .public_key = setup->public_key ? g_strstrip(g_strdup(setup->public_key)) : NULL,
    };
    return &ec2->provider;
}
