/* Chooses the cluster's one VPC, and for each node a subnet in each zone where it can have one. */
#include "fleet/ec2/stages.h"

static void on_groups(Job *job, const AwsReply *reply)
{
    if (!job_check(job, reply, NULL))
        return;
    json_array_extend(field_list(job->notes, "groups"),
                      xml_items(reply->json, "securityGroupInfo"));
    job_next(job);
}

void ec2_list_groups(Job *job)
{
    job_ask(job, AWS_EC2, "DescribeSecurityGroups", ec2_listing(NULL, NULL), on_groups);
}

static const json_t *first_interface(const json_t *config)
{
    return json_array_get(field(config, "NetworkInterfaces"), 0);
}

static json_t *named_subnets(const json_t *config)
{
    json_t *ids = json_array();
    const char *of_interface = field_text(first_interface(config), "SubnetId");
    texts_add(ids, field_text_or(config, "SubnetId", of_interface));
    if (json_array_size(ids) == 0)
        json_array_extend(ids, field(config, "SubnetIds")); /* Ray's own key */
    return ids;
}

/* Notes the VPC of the subnets or groups that have these ids. */
static bool note_vpc(Job *job, const json_t *ids, const json_t *items, const char *id_name,
                     GError **error)
{
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        const char *vpc = xml_text(ec2_find(items, id_name, id), "vpcId");
        const char *before = field_text_or(job->notes, "vpc", vpc);
        if (!vpc)
            return fail(error, ERROR_MISTAKE, "%s has no %s; correct it, or the region",
                        aws_region(job->ec2->aws), id ? id : "such subnet or security group");
        if (!g_str_equal(vpc, before))
            return fail(error, ERROR_MISTAKE,
                        "%s is in %s, and other parts of the cluster are in %s; keep to one VPC",
                        id, vpc, before);
        json_object_set_new(job->notes, "vpc", json_string(vpc));
    }
    return true;
}

static bool choose_vpc(Job *job, const json_t *subnets, GError **error)
{
    for (guint node = 0; node < ec2_count_nodes(job); node++) {
        json_auto_t *subnet_ids = named_subnets(json_array_get(job->configs, node));
        json_auto_t *group_ids = ec2_group_ids(json_array_get(job->configs, node));
        if (!note_vpc(job, subnet_ids, subnets, "subnetId", error) ||
            !note_vpc(job, group_ids, field(job->notes, "groups"), "groupId", error))
            return false;
    }
    json_t *usual = xml_child(ec2_find(subnets, "defaultForAz", "true"), "vpcId");
    if (!field(job->notes, "vpc") && usual)
        json_object_set(job->notes, "vpc", usual);
    return field(job->notes, "vpc") ||
           fail(error, ERROR_MISTAKE,
                "%s has no default VPC; give the nodes SubnetIds, or run `aws ec2 "
                "create-default-vpc`",
                aws_region(job->ec2->aws));
}

/* The head is reached by its public address, and without a NAT gateway, which those who name a
 * subnet may have, a worker needs one to install anything. */
static bool needs_public_subnet(const Job *job, guint node, bool is_named)
{
    const json_t *config = json_array_get(job->configs, node);
    const json_t *asks = field(first_interface(config), "AssociatePublicIpAddress");
    return !job->ec2->cluster->uses_internal_ips && (node == 0 || !is_named) && !asks;
}

static json_t *choose_for_node(const Job *job, guint node, const json_t *subnets, GError **error)
{
    const json_t *config = json_array_get(job->configs, node);
    const char *only_zone = field_text(config, "Placement.AvailabilityZone");
    json_auto_t *named = named_subnets(config);
    bool is_named = json_array_size(named) > 0;
    bool must_be_public = needs_public_subnet(job, node, is_named);
    json_auto_t *chosen = json_object();
    for (size_t i = 0; i < json_array_size(subnets); i++) {
        const json_t *subnet = json_array_get(subnets, i);
        const char *id = xml_text(subnet, "subnetId"), *zone = xml_text(subnet, "availabilityZone");
        if (!xml_is(subnet, "vpcId", field_text(job->notes, "vpc")) ||
            !xml_is(subnet, "state", "available") ||
            !texts_have(field(job->facts, "zones"), zone) ||
            (only_zone && !g_str_equal(zone, only_zone)) || (is_named && !texts_have(named, id)) ||
            (must_be_public && !xml_is(subnet, "mapPublicIpOnLaunch", "true")))
            continue;
        /* The choice must not depend on the listing's order, or a repeated launch would differ. */
        const char *rival = json_string_value(json_object_get(chosen, zone));
        bool is_rival_default =
            xml_is(ec2_find(subnets, "subnetId", rival), "defaultForAz", "true");
        if (!rival || xml_is(subnet, "defaultForAz", "true") ||
            (!is_rival_default && g_strcmp0(id, rival) < 0))
            json_object_set_new(chosen, zone, json_string(id));
    }
    if (json_object_size(chosen))
        return json_incref(chosen);
    error_set(error, ERROR_MISTAKE,
              "%s has no subnet in %s that is in the cluster's zones%s; change its SubnetIds or "
              "provider.availability_zone%s",
              ec2_node(job, node)->name, field_text(job->notes, "vpc"),
              must_be_public ? " and gives public addresses" : "",
              must_be_public ? ", or set provider.use_internal_ips" : "");
    return NULL;
}

static void drop_unused_zones(Job *job)
{
    json_t *zones = field(job->facts, "zones");
    for (size_t i = json_array_size(zones); i-- > 0;) {
        bool is_used = false;
        for (guint node = 0; node < ec2_count_nodes(job); node++)
            is_used |= json_object_get(json_array_get(field(job->notes, "subnets"), node),
                                       json_string_value(json_array_get(zones, i))) != NULL;
        if (!is_used)
            json_array_remove(zones, i);
    }
}

static void on_subnets(Job *job, const AwsReply *reply)
{
    if (!job_check(job, reply, NULL))
        return;
    const json_t *subnets = xml_items(reply->json, "subnetSet");
    g_autoptr(GError) error = NULL;
    choose_vpc(job, subnets, &error);
    for (guint node = 0; !error && node < ec2_count_nodes(job); node++)
        json_array_append_new(field_list(job->notes, "subnets"),
                              choose_for_node(job, node, subnets, &error));
    if (error) {
        job_fail(job, CLOUD_REFUSED, "%s", error->message);
        return;
    }
    drop_unused_zones(job);
    job_next(job);
}

void ec2_choose_subnets(Job *job)
{
    job_ask(job, AWS_EC2, "DescribeSubnets", ec2_listing(NULL, NULL), on_subnets);
}
