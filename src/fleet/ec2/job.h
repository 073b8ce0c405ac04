/* One call of the EC2 provider: stages that run in turn, each making requests one at a time. */
#pragma once

#include "base/fields.h"
#include "fleet/provider.h"
#include "net/aws.h"
#include "net/aws/xml.h"

#define CLUSTER_TAG "besom-cluster"

typedef struct {
    Provider provider;
    const Cluster *cluster;
    struct event_base *loop;
    Aws *aws;
    json_t *facts; /* of `prepare`, or NULL */
    char *public_key;
    GQueue jobs;
} Ec2;

typedef struct Job Job;
/* Each of these ends with a request, a wait, job_next or an answer. After the last two, the job and
 * its provider may be gone. */
typedef void Stage(Job *job);
typedef void Step(Job *job, const AwsReply *reply);

struct Job {
    Ec2 *ec2;
    guint index;          /* a stage's own, from 0 */
    json_t *notes;        /* whatever a step keeps for a later one */
    json_t *facts;        /* to answer with, or NULL */
    json_t *configs;      /* each node's `node_config` over its launch template, as it is settled */
    CloudMachine machine; /* that it is about, if any */

    /* The rest is job.c's. */
    Stage *const *stages;
    CloudDone *done;
    void *data;
    struct event *timer;
    Stage *resume;
    guint n_waits;
    AwsCall *call;
    AwsService service;
    const char *operation;
    json_t *input;
    Step *step;
};

/* Starts from the loop. `stages` end with NULL, where the job answers CLOUD_OK. */
Job *job_new(Provider *provider, Stage *const *stages, CloudDone *done, void *data);
void job_free(Job *job);
void job_next(Job *job);

/* Takes over `input`. */
void job_ask(Job *job, AwsService service, const char *operation, json_t *input, Step *step);
/* For what has not spread through AWS yet: goes on with `resume` after a pause, or repeats the last
 * request if that is NULL. False, and nothing happens, once the job has waited about a minute. */
bool job_wait(Job *job, Stage *resume);

void job_answer(Job *job, const CloudAnswer *answer);
void job_fail(Job *job, CloudVerdict verdict, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Whether the reply is AWS_OK, or has the code `harmless`, which may be NULL. If not, it has
 * answered. */
bool job_check(Job *job, const AwsReply *reply, const char *harmless);
bool reply_is(const AwsReply *reply, const char *code);

/* Nodes are the head, which is 0, and then the types of workers. */
guint ec2_count_nodes(const Job *job);
const NodeType *ec2_node(const Job *job, guint node);
/* A node's entry in {"head": ..., "types": {NAME: ...}}, which is made if need be. */
json_t *ec2_node_entry(json_t *table, const Cluster *cluster, const NodeType *type);

/* A request that lists what has one of `values` for `name`; or all, if that is NULL. Takes over
 * `values`. */
json_t *ec2_listing(const char *name, json_t *values);
/* [{"Key": CLUSTER_TAG, "Value": the cluster's name}] */
json_t *ec2_cluster_tags(const Ec2 *ec2);
/* Of something that EC2 or IAM describes. */
const char *ec2_tag(const json_t *described, const char *key);
bool ec2_owns(const Ec2 *ec2, const json_t *described);
/* The first of `items` whose child `name` has that text. */
json_t *ec2_find(const json_t *items, const char *name, const char *text);
bool texts_have(const json_t *texts, const char *text);
/* Unless it is there, or NULL. */
void texts_add(json_t *texts, const char *text);
