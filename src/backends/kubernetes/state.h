/* The insides of the driver, shared by its files and by nothing else. */
#pragma once

#include "backends/kubernetes/stamps.h"
#include "backends/kubernetes/supplies.h"
#include "backends/kubernetes/verdict.h"
#include "backends/kubernetes/watch.h"

/* What is known of the nodes, and of an autoscaler. */
typedef struct {
    Watch events, nodes;
    bool wants_events, has_heard_events, may_not_see_events, may_not_see_nodes;
    double ask_again_s;
    json_t *known_nodes, *coming_nodes;  /* their labels and sizes */
    double nodes_asked_s, nodes_known_s; /* when the lists began */
    bool may_be_cloud, has_grown;
    GHashTable *placed_shapes; /* a set */
} Prospects;

typedef struct {
    Engine engine;
    EngineSetup setup;
    Api *api;
    char *choice_path;
    json_t *choice; /* of a context and a namespace, until it is written there */
    Supplies *supplies;
    json_t *template;
    const char *container;
    Watch watch;
    double reachable_since_s; /* INFINITY during trouble */
    GHashTable *pods;         /* by name */
    GQueue unsupplied;        /* pods that wait for the upload */
    GHashTable *removals;     /* by name: of pods that were released */
    guint n_removing;
    bool is_closing;
    bool has_confirmed_queue, has_run_a_pod, has_told_of_logs;
    Prospects prospects;
} Kube;

/* A pod's log. */
typedef struct {
    ApiCall *call;
    struct event *timer; /* NULL until there is a log */
    Stamps stamps;
    bool is_last_call; /* it began after the container's end, so it brings all the rest */
    bool is_done;
    char *loss; /* why its end could not be read; or NULL */
    double pause_s, failing_since_s;
} Tail;

/* Of a pod that has not started. */
typedef struct {
    double since_s;
    char *reason, *warning;
    json_t *shape; /* what it asks of a node, while it is unschedulable; else NULL */
    char *unschedulable;
    double unschedulable_since_s;
    bool is_bound, is_judged;
    enum { AUTOSCALER_SILENT, AUTOSCALER_HOPES, AUTOSCALER_DECLINES } autoscaler;
} Waiting;

typedef struct {
    Kube *kube;
    Job *job;
    ApiCall *creating, *deleting;
    bool is_gone;       /* or as good as gone, with its node */
    bool needs_removal; /* the API server may still have it */
    bool holds_node;
    bool is_over, has_ended; /* `outcome` is known; it has been told */
    Outcome outcome;
    json_t *leaving; /* the object, once it is being deleted */
    double leaving_since_s, patience_s;
    Waiting waiting;
    Tail tail;
} Pod;

/* pod.c */
Pod *pod_of(Kube *kube, Job *job);
void pod_submit(Pod *pod);
void pod_delete(Pod *pod, double grace_s);
/* A NULL `object` means that it is gone, and nothing more is known. */
void pod_on_seen(Pod *pod, const json_t *object, bool is_deleted);
/* Ends the job, if nothing is awaited any more. */
void pod_advance(Pod *pod);
/* Does what is due. Only while the watch is live. */
void pod_tend(Pod *pod, double now_s);
void pod_free(Pod *pod);

/* tail.c */
/* Harmless when it has begun. */
void tail_begin(Pod *pod);
/* The pod is over, or gone. Ends with `is_done` and pod_advance. */
void tail_on_over(Pod *pod);
void tail_clear(Tail *tail);

/* prospects.c */
void prospects_init(Kube *kube);
void prospects_clear(Prospects *prospects);
void prospects_tend(Kube *kube, double now_s);
void waiting_on_seen(Pod *pod, const json_t *object, const PodState *state);
void waiting_tend(Pod *pod, double now_s);
void waiting_clear(Waiting *waiting);
