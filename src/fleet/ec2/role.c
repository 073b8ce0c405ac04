/* The head's role and instance profile, which let it manage this cluster's machines alone. */
#include "fleet/ec2/stages.h"

#include <stdlib.h>

#define POLICY_NAME "besom-head"
#define IAM_PATH "/besom/"

enum { NAME_LENGTH_MAX = 64, DIGEST_LENGTH = 8 };

/* Roles belong to no region, and their names ignore case, which the digest does not. */
char *ec2_role_name(const Cluster *cluster)
{
    g_autofree char *whole = g_strdup_printf("besom-%s-%s", cluster->name, cluster->region);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    g_strcanon(whole, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_", '-');
    return g_strdup_printf("%.*s-%.*s", NAME_LENGTH_MAX - DIGEST_LENGTH - 1, whole, DIGEST_LENGTH,
                           digest);
}

/* Takes over `more`, which may be NULL. */
static void ask_about(Job *job, const char *operation, json_t *more, Step *step)
{
    g_autofree char *name = ec2_role_name(job->ec2->cluster);
    json_t *input = more ? more : json_object();
    if (strstr(operation, "Role"))
        json_object_set_new(input, "RoleName", json_string(name));
    if (strstr(operation, "InstanceProfile"))
        json_object_set_new(input, "InstanceProfileName", json_string(name));
    job_ask(job, AWS_IAM, operation, input, step);
}

static const json_t *role_in(const AwsReply *reply)
{
    return xml_child(xml_child(reply->json, "GetRoleResult"), "Role");
}

static const json_t *profile_in(const AwsReply *reply)
{
    return xml_child(xml_child(reply->json, "GetInstanceProfileResult"), "InstanceProfile");
}

static const json_t *role_of(const json_t *profile)
{
    return xml_child(xml_child(profile, "Roles"), "member");
}

static const char *profile_name(const Job *job, guint node)
{
    const json_t *profile = field(json_array_get(job->configs, node), "IamInstanceProfile");
    const char *last_slash = strrchr(field_text_or(profile, "Arn", ""), '/');
    return field_text_or(profile, "Name", last_slash ? last_slash + 1 : NULL);
}

static void on_worker_profile(Job *job, const AwsReply *reply)
{
    if (!job_check(job, reply, NULL))
        return;
    texts_add(field_list(job->notes, "worker_roles"), xml_text(role_of(profile_in(reply)), "Arn"));
    job->index++;
    ec2_find_worker_roles(job);
}

void ec2_find_worker_roles(Job *job)
{
    for (; !profile_name(job, 0) && job->index < ec2_count_nodes(job); job->index++) {
        if (profile_name(job, job->index)) {
            job_ask(job, AWS_IAM, "GetInstanceProfile",
                    json_pack("{ss}", "InstanceProfileName", profile_name(job, job->index)),
                    on_worker_profile);
            return;
        }
    }
    job_next(job);
}

/* Takes over `actions` and `resources`. `key` may be NULL. */
static json_t *allow(json_t *actions, const char *scope, json_t *resources, const char *key,
                     const char *value)
{
    json_t *condition = key ? json_pack("{s{ss}}", "StringEquals", key, value) : NULL;
    return json_pack("{ss so so so*}", "Effect", "Allow", "Action", actions, scope, resources,
                     "Condition", condition);
}

/* Takes over `statements`. */
static json_t *as_document(json_t *statements)
{
    json_auto_t *policy = json_pack("{ss so}", "Version", "2012-10-17", "Statement", statements);
    char *text = json_dumps(policy, JSON_COMPACT);
    json_t *document = json_string(text);
    free(text);
    return document;
}

static json_t *head_policy(const Job *job)
{
    const char *name = job->ec2->cluster->name;
    json_auto_t *any = json_string("*");
    json_auto_t *machines = json_sprintf("arn:*:ec2:%s:*:instance/*", aws_region(job->ec2->aws));
    json_t *statements = json_pack(
        "[oooooo]",
        allow(json_string("ec2:DescribeInstances"), "Resource", json_incref(any), NULL, NULL),
        allow(json_string("ec2:RunInstances"), "Resource", json_incref(machines),
              "aws:RequestTag/" CLUSTER_TAG, name),
        /* A launch also names an image, a subnet, disks and so on. */
        allow(json_string("ec2:RunInstances"), "NotResource",
              json_string("arn:*:ec2:*:*:instance/*"), NULL, NULL),
        allow(json_string("ec2:CreateTags"), "Resource", json_incref(any), "ec2:CreateAction",
              "RunInstances"),
        allow(json_pack("[sss]", "ec2:TerminateInstances", "ec2:StopInstances",
                        "ec2:GetConsoleOutput"),
              "Resource", json_incref(machines), "aws:ResourceTag/" CLUSTER_TAG, name),
        /* An account's first spot request makes this role. */
        allow(json_string("iam:CreateServiceLinkedRole"), "Resource", json_incref(any),
              "iam:AWSServiceName", "spot.amazonaws.com"));
    json_t *worker_roles = field(job->notes, "worker_roles");
    if (json_array_size(worker_roles))
        json_array_append_new(statements, allow(json_string("iam:PassRole"), "Resource",
                                                json_incref(worker_roles), NULL, NULL));
    return as_document(statements);
}

/* What has just been made may not be found yet, or another `up` may be changing it. */
static bool waits(Job *job, const AwsReply *reply)
{
    return (reply_is(reply, "NoSuchEntity") || reply_is(reply, "ConcurrentModification")) &&
           job_wait(job, NULL);
}

static bool check_owner(Job *job, const json_t *described, const char *kind)
{
    if (ec2_owns(job->ec2, described))
        return true;
    g_autofree char *name = ec2_role_name(job->ec2->cluster);
    job_fail(job, CLOUD_REFUSED,
             "the IAM %s %s is not tagged as this cluster's; rename the cluster, or give the head "
             "an IamInstanceProfile",
             kind, name);
    return false;
}

static void use_profile(Job *job)
{
    g_autofree char *name = ec2_role_name(job->ec2->cluster);
    json_object_set_new(json_array_get(job->configs, 0), "IamInstanceProfile",
                        json_pack("{ss}", "Name", name));
    job_next(job);
}

static void on_role_added(Job *job, const AwsReply *reply)
{
    /* A profile holds one role, so that is how IAM says that it is there. */
    if (!waits(job, reply) && job_check(job, reply, "LimitExceeded"))
        use_profile(job);
}

static void on_profile_found(Job *job, const AwsReply *reply)
{
    if (waits(job, reply) || !job_check(job, reply, NULL) ||
        !check_owner(job, profile_in(reply), "instance profile"))
        return;
    if (role_of(profile_in(reply)))
        use_profile(job);
    else
        ask_about(job, "AddRoleToInstanceProfile", NULL, on_role_added);
}

static void on_profile_made(Job *job, const AwsReply *reply)
{
    if (waits(job, reply) || !job_check(job, reply, "EntityAlreadyExists"))
        return;
    if (reply->verdict == AWS_OK)
        ask_about(job, "AddRoleToInstanceProfile", NULL, on_role_added);
    else
        ask_about(job, "GetInstanceProfile", NULL, on_profile_found);
}

static json_t *path_and_tags(const Job *job)
{
    return json_pack("{ss so}", "Path", IAM_PATH, "Tags", ec2_cluster_tags(job->ec2));
}

static void on_policy_put(Job *job, const AwsReply *reply)
{
    if (!waits(job, reply) && job_check(job, reply, NULL))
        ask_about(job, "CreateInstanceProfile", path_and_tags(job), on_profile_made);
}

static void put_policy(Job *job)
{
    ask_about(job, "PutRolePolicy",
              json_pack("{ss so}", "PolicyName", POLICY_NAME, "PolicyDocument", head_policy(job)),
              on_policy_put);
}

static void on_role_found(Job *job, const AwsReply *reply)
{
    if (!waits(job, reply) && job_check(job, reply, NULL) &&
        check_owner(job, role_in(reply), "role"))
        put_policy(job);
}

static void on_role_made(Job *job, const AwsReply *reply)
{
    if (reply->verdict == AWS_DENIED)
        job_fail(job, CLOUD_REFUSED, "%s; or give the head an IamInstanceProfile", reply->trouble);
    else if (waits(job, reply) || !job_check(job, reply, "EntityAlreadyExists"))
        return;
    else if (reply->verdict == AWS_OK)
        put_policy(job);
    else
        ask_about(job, "GetRole", NULL, on_role_found);
}

void ec2_make_role(Job *job)
{
    if (profile_name(job, 0)) {
        job_next(job);
        return;
    }
    bool is_in_china = g_str_has_prefix(aws_region(job->ec2->aws), "cn-");
    json_t *trust =
        json_pack("[{ss ss s{ss}}]", "Effect", "Allow", "Action", "sts:AssumeRole", "Principal",
                  "Service", is_in_china ? "ec2.amazonaws.com.cn" : "ec2.amazonaws.com");
    json_t *input = path_and_tags(job);
    json_object_set_new(input, "AssumeRolePolicyDocument", as_document(trust));
    ask_about(job, "CreateRole", input, on_role_made);
}

static void on_deleted(Job *job, const AwsReply *reply)
{
    /* IAM may not have heard yet that it has been emptied. */
    if (reply_is(reply, "DeleteConflict") && job_wait(job, NULL))
        return;
    if (job_check(job, reply, "NoSuchEntity"))
        job_next(job);
}

/* Whether it is there, and ours. If not, the job has gone on or ended. */
static bool is_to_remove(Job *job, const AwsReply *reply, const json_t *described)
{
    /* Who brings a profile needs no right to IAM. */
    const json_t *config = job->ec2->cluster->head.config;
    bool is_excused = reply->verdict == AWS_DENIED &&
                      (field(config, "IamInstanceProfile") || field(config, "LaunchTemplate"));
    if (ec2_owns(job->ec2, described))
        return true;
    if (is_excused || job_check(job, reply, "NoSuchEntity"))
        job_next(job);
    return false;
}

static void on_profile_emptied(Job *job, const AwsReply *reply)
{
    if (job_check(job, reply, "NoSuchEntity"))
        ask_about(job, "DeleteInstanceProfile", NULL, on_deleted);
}

static void on_old_profile(Job *job, const AwsReply *reply)
{
    if (!is_to_remove(job, reply, profile_in(reply)))
        return;
    if (role_of(profile_in(reply)))
        ask_about(job, "RemoveRoleFromInstanceProfile", NULL, on_profile_emptied);
    else
        ask_about(job, "DeleteInstanceProfile", NULL, on_deleted);
}

void ec2_remove_profile(Job *job)
{
    ask_about(job, "GetInstanceProfile", NULL, on_old_profile);
}

static void on_policy_deleted(Job *job, const AwsReply *reply)
{
    if (job_check(job, reply, "NoSuchEntity"))
        ask_about(job, "DeleteRole", NULL, on_deleted);
}

static void on_old_role(Job *job, const AwsReply *reply)
{
    if (is_to_remove(job, reply, role_in(reply)))
        ask_about(job, "DeleteRolePolicy", json_pack("{ss}", "PolicyName", POLICY_NAME),
                  on_policy_deleted);
}

void ec2_remove_role(Job *job)
{
    ask_about(job, "GetRole", NULL, on_old_role);
}
