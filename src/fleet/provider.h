/* One cloud's machines. A provider only translates, and never blocks its loop. It lists, changes
 * and removes nothing that is not tagged as this cluster's.
 *
 * Any number of calls may be under way. Each is answered once, from the loop and never from within
 * the call, unless the provider is freed first. What an answer points to lasts for the callback. */
#pragma once

#include "spec/cluster.h"

#include <event2/event.h>

typedef enum {
    CLOUD_OK,
    CLOUD_UNSURE, /* unwell, throttled, logged out or a lost reply: the same call may be repeated */
    CLOUD_NO_STOCK, /* of that type in that zone, or not at that spot price */
    CLOUD_NO_QUOTA, /* for that type, in any zone */
    CLOUD_REFUSED,  /* a wrong request or a missing permission, which waiting does not mend */
} CloudVerdict;

typedef enum {
    MACHINE_STARTING,
    MACHINE_RUNNING,
    MACHINE_STOPPING,
    MACHINE_STOPPED,
    MACHINE_GOING, /* being deleted, or gone and still listed */
} MachineState;

typedef struct {
    char *id, *zone;
    char *type;  /* the node type's name; NULL for the head, or one that the file no longer has */
    char *token; /* of its Order */
    char *private_ip, *public_ip; /* NULL while it has none */
    bool is_head;
    bool was_reclaimed; /* a spot machine that the cloud took back */
    MachineState state;
    double launched_unix_s;
} CloudMachine;

typedef struct {
    /* 16 hex digits. However often an order is repeated, its machines are launched once. */
    const char *token;
    const NodeType *type; /* the cluster's `head` launches the head */
    const char *zone;
    guint count;
    const char *script; /* for a POSIX shell, run as root at the first boot; under 12 KB */
} Order;

typedef struct {
    CloudVerdict verdict;
    const char *trouble; /* NULL for CLOUD_OK, else one line with the cloud's own reason */
    /* list: all the cluster's. launch: those that were launched, which may be fewer than ordered,
     * also with a verdict other than CLOUD_OK. A new one may not be listed for a while. */
    const CloudMachine *machines;
    guint n_machines;
    json_t *facts;    /* survey and prepare */
    const char *text; /* console */
} CloudAnswer;

typedef void CloudDone(void *data, const CloudAnswer *answer);

typedef struct Provider Provider;
struct Provider {
    /* Changes nothing. Fails for a type or zone that does not exist. Its facts are
     *   {"zones": [...], "head": TYPE, "types": {NAME: TYPE}}, where TYPE is
     *   {"resources": {"CPU": 4, "GPU": 1, "memory": BYTES}, "price_per_hour": 0.53 or null}. */
    void (*survey)(Provider *provider, CloudDone *done, void *data);
    /* Makes what machines need, unless it is there: ssh from outside, any port between them, and
     * the head's right to manage them. Refuses a network that opens Ray's ports to the world. Its
     * facts are the survey's, with whatever a later provider needs added. */
    void (*prepare)(Provider *provider, json_t *facts, CloudDone *done, void *data);
    /* Removes what `prepare` made, once the machines are gone. */
    void (*unprepare)(Provider *provider, CloudDone *done, void *data);

    void (*list)(Provider *provider, CloudDone *done, void *data);
    /* After `prepare`, or with its facts in the setup. A worker that powers off is deleted, where
     * the cloud can do that; the head is only stopped. */
    void (*launch)(Provider *provider, const Order *order, CloudDone *done, void *data);
    /* These succeed when the cloud has taken the request, and for a machine that is so already. */
    void (*remove)(Provider *provider, const CloudMachine *machine, CloudDone *done, void *data);
    void (*stop)(Provider *provider, const CloudMachine *machine, CloudDone *done, void *data);
    void (*start)(Provider *provider, const CloudMachine *machine, CloudDone *done, void *data);
    /* The end of what it has printed on its console. */
    void (*console)(Provider *provider, const CloudMachine *machine, CloudDone *done, void *data);
    void (*free)(Provider *provider);

    /* Lines for a POSIX shell with curl, by which a worker deletes itself. */
    const char *self_removal;
};

typedef struct {
    const Cluster *cluster;
    struct event_base *loop;
    json_t *facts;          /* of an earlier `prepare`; or NULL */
    const char *public_key; /* lets `ssh_user` in, on the head; or NULL */
    bool is_on_head;        /* credentials come from the machine's own metadata service */
} ProviderSetup;

/* Makes no request. */
Provider *provider_new(const ProviderSetup *setup, GError **error);
Provider *ec2_provider_new(const ProviderSetup *setup, GError **error);
Provider *gce_provider_new(const ProviderSetup *setup, GError **error);

/* For a new Order. The caller frees it. */
char *order_draw_token(void);

CloudMachine cloud_machine_copy(const CloudMachine *machine);
void cloud_machine_clear(CloudMachine *machine);
